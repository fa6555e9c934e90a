#include "cli/sample_command.h"

#include "rules/command.h"
#include "sandbox/gate/sample.h"

void km_decide_sample_command(const km_task *task, const km_strings *argv, km_verdict *out) {
    KM_AUTO(km_exec_facts_drop) km_exec_facts facts = {0};
    km_error err;
    if (km_failed(km_exec_sample(&task->commands, &task->files, argv, &facts, &err)))
        km_verdict_deny(out, KM_E_COMMAND_NOT_ALLOWED, "%s", err.reason);
    else
        km_decide_command(task, &facts, out);
}

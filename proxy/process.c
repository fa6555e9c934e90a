#include "proxy/process.h"

#include <stdlib.h>

#include "base/control/message.h"

km_process km_process_of(const json_t *message) {
    km_process process = {.program = km_json_to_string(json_object_get(message, "program"))};
    km_json_to_count(json_object_get(message, "pid"), &process.pid);
    return process;
}

void km_process_record(const km_process *process, km_chain *chain) {
    if (process->pid != 0)
        km_record_number(chain, "pid", process->pid);
    if (process->program != NULL)
        km_record_text(chain, "program", km_slice_of(process->program));
}

void km_process_drop(km_process *process) {
    free(process->program);
    *process = (km_process){0};
}

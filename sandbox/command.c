#include "sandbox/command.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/default_signals.h"
#include "base/privilege.h"
#include "sandbox/gvisor/deputy.h"
#include "sandbox/gvisor/gvisor.h"
#include "sandbox/reaper.h"
#include "sandbox/terminal/terminal.h"

/* Returns the errno. */
static int execute(const km_plan *plan) {
    km_default_signals_restore();
    environ = plan->environment.items;
    execvp(plan->argv.items[0], plan->argv.items);
    return errno;
}

_Noreturn void km_command_execute(const km_sandbox *sandbox) {
    const km_plan *plan = sandbox->plan;
    int channel = sandbox->channel;
    km_error err = {0};
    if (km_failed(km_drop_capabilities(&err)) || km_failed(km_terminal_give_to_command(sandbox, &err)))
        km_reaper_abort(channel, KM_EXIT_NO_SANDBOX, &err);
    /* Unlike init, it must let the gate and the count of `disk` look in. Nothing of the task's can: a command
     * is alone until its exec, and the kernel keeps gVisor's user namespace out of the deputy's. */
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    const char *program = plan->argv.items[0];
    errno = km_uses_gvisor(plan) ? km_deputy_run(sandbox) : execute(plan);
    if (errno != ENOENT && errno != ENOTDIR) {
        km_error_set_errno(&err, "cannot execute %s", program);
        km_reaper_abort(channel, KM_EXIT_CANNOT_RUN, &err);
    }
    km_error_set(&err, KM_E_USAGE,
                 "%s: not found in the sandbox, which has the system's folders, the toolchains on PATH and "
                 "the working directory",
                 program);
    km_reaper_abort(channel, KM_EXIT_NOT_FOUND, &err);
}

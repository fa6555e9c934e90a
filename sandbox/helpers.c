#include "sandbox/helpers.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/deadline.h"
#include "sandbox/terminal/console.h"

enum { HELPER_COUNT = 2, REAP_MS = 1000 };

/* Before it is reaped, while it still has a name. */
static void say_how_it_ended(const siginfo_t *child) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/comm", child->si_pid);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_error unused;
    km_slice name = km_failed(km_file_read(path, "a process's name", KM_KIB(1), &text, &unused))
                        ? KM_SLICE("the proxy or the keeper")
                        : km_slice_trim(km_buffer_slice(&text));
    if (child->si_code == CLD_EXITED)
        km_console_say("%.*s failed with status %d", KM_SLICE_ARGS(name), child->si_status);
    else
        km_console_say("%.*s died of signal %d (%s)", KM_SLICE_ARGS(name), child->si_status,
                       strsignal(child->si_status));
}

/* A shell may have left this process other children, as for <(...). The helpers are told from those by
 * leading their own sessions. */
static bool reap_was_helper(const siginfo_t *child, bool have_served) {
    bool is_helper = getsid(child->si_pid) == child->si_pid;
    if (is_helper && (child->si_code != CLD_EXITED || (child->si_status != 0 && have_served)))
        say_how_it_ended(child);
    waitpid(child->si_pid, NULL, 0);
    return is_helper;
}

void km_helpers_reap(bool have_served) {
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    km_deadline deadline = km_deadline_after(REAP_MS);
    for (int reaped = 0, left_ms = REAP_MS; reaped < HELPER_COUNT && left_ms > 0;) {
        siginfo_t child = {0};
        if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0)
            return;
        if (child.si_pid != 0)
            reaped += reap_was_helper(&child, have_served);
        else
            sigtimedwait(&child_ended, NULL, &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000L});
        left_ms = km_deadline_left_ms(deadline);
    }
}

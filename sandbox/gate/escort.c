#include "sandbox/gate/escort.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EVENT_SHIFT = 16 };

static bool trace(long request, pid_t thread, long value) {
    return syscall(SYS_ptrace, request, (long)thread, 0L, value) == 0;
}

/* The interrupt makes the thread stop after a failed exec too. */
bool km_escort_begin(km_escort *escort, pid_t thread, pid_t process) {
    if (!trace(PTRACE_SEIZE, thread, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL))
        return false;
    *escort = (km_escort){thread, process};
    trace(PTRACE_INTERRUPT, thread, 0);
    return true;
}

/* True if the thread has stopped. */
static bool await(km_escort *escort, int flags, int *status) {
    pid_t changed = waitpid(escort->traced, status, __WALL | flags);
    if (changed < 0 && errno == ECHILD) {
        escort->traced = escort->process;
        changed = waitpid(escort->traced, status, __WALL | flags);
    }
    if ((changed < 0 && errno == ECHILD) || (changed > 0 && !WIFSTOPPED(*status)))
        escort->traced = 0;
    return changed > 0 && escort->traced != 0;
}

/* It fails if the thread has been killed, and then still has to be reaped. */
static void detach(km_escort *escort, int signal) {
    if (trace(PTRACE_DETACH, escort->traced, signal))
        escort->traced = 0;
}

bool km_escort_has_arrived(km_escort *escort) {
    int status = 0;
    if (escort->traced == 0 || !await(escort, WNOHANG, &status))
        return false;
    int event = status >> EVENT_SHIFT;
    if (event != PTRACE_EVENT_EXEC)
        detach(escort, event == 0 ? WSTOPSIG(status) : 0);
    return event == PTRACE_EVENT_EXEC;
}

void km_escort_release(km_escort *escort) {
    if (escort->traced != 0)
        detach(escort, 0);
}

void km_escort_kill(const km_escort *escort) {
    if (escort->traced != 0)
        kill(escort->process, SIGKILL);
}

void km_escort_drop(km_escort *escort) {
    km_escort_kill(escort);
    for (int status = 0; escort->traced != 0;)
        await(escort, 0, &status);
}

#include "sandbox/caps/errand.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

pid_t km_errand_fork(int *handle) {
    pid_t child = fork();
    if (child == 0)
        setsid();
    if (child <= 0 || (*handle = pidfd_open(child, 0)) >= 0)
        return child;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return -1;
}

void km_errand_drop(int *handle) {
    if (*handle < 0)
        return;
    pidfd_send_signal(*handle, SIGKILL, NULL, 0);
    waitid(P_PIDFD, (id_t)*handle, &(siginfo_t){0}, WEXITED);
    km_fd_drop(handle);
}

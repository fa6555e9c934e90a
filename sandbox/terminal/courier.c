#include "sandbox/terminal/courier.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/caps/errand.h"
#include "sandbox/terminal/shared_io.h"

static _Noreturn void deliver(km_buffer *bytes, pid_t launcher) {
    km_error unused;
    prctl(PR_SET_NAME, "keymoat-say", 0, 0, 0);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == launcher &&
        !km_failed(km_fd_close_others(NULL, 0, &unused)))
        km_shared_flush(STDERR_FILENO, bytes, false);
    _exit(0);
}

void km_courier_send(km_buffer *bytes, int *courier) {
    pid_t launcher = getpid();
    pid_t child = km_errand_fork(courier);
    if (child == 0)
        deliver(bytes, launcher);
    if (child > 0)
        km_buffer_clear(bytes);
}

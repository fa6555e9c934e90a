#include "sandbox/stragglers.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "sandbox/caps/tally.h"

enum { PATIENCE_MS = 50 };

/* A process's folder serves as its pidfd. */
static void kill_listed(int root) {
    KM_AUTO(km_listing_drop) DIR *processes = km_listing_open(root, "proc");
    for (const char *name; (name = km_listing_next(processes)) != NULL;) {
        if (name[0] < '1' || name[0] > '9')
            continue;
        KM_AUTO(km_fd_drop) int process = openat(dirfd(processes), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        pidfd_send_signal(process, SIGKILL, NULL, 0);
    }
}

void km_stragglers_kill(pid_t init, int root) {
    KM_AUTO(km_fd_drop) int end = pidfd_open(init, 0);
    while (end >= 0 && poll(&(struct pollfd){.fd = end, .events = POLLIN}, 1, PATIENCE_MS) == 0)
        kill_listed(root);
}

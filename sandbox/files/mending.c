#include "sandbox/files/mending.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

bool km_mending_is_covered(const km_sandbox *sandbox, const char *path) {
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    KM_AUTO(km_fd_drop)
    int entry = (int)syscall(SYS_openat2, sandbox->handles[KM_HANDLE_ROOT], path + 1, &how, sizeof how);
    struct statx status;
    return entry >= 0 && statx(entry, "", AT_EMPTY_PATH, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

/* The child stays out of the sandbox's PID namespace, so nothing there can see or signal it. */
int km_mending_cover(const km_sandbox *sandbox, const char *path, km_cover cover) {
    pid_t child = fork();
    if (child == 0) {
        km_error unused;
        bool is_done = setns(sandbox->handles[KM_HANDLE_USER_NAMESPACE], CLONE_NEWUSER) == 0 &&
                       setns(sandbox->handles[KM_HANDLE_MOUNT_NAMESPACE], CLONE_NEWNS) == 0 &&
                       !km_failed(km_cover_place(path, cover, &unused));
        _exit(is_done ? 0 : KM_MAX(errno, 1));
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

/* The kernel refuses a read lease on such a file. The lease ends with the descriptor, and until then its
 * signal is one that is ignored. */
bool km_mending_has_writer(int folder, const char *name) {
    KM_AUTO(km_fd_drop) int place = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    KM_AUTO(km_fd_drop) int file = km_file_reopen(place);
    return file >= 0 && fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) < 0 &&
           errno == EAGAIN;
}

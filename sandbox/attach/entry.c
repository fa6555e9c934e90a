#include "sandbox/attach/entry.h"

#include <errno.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/channel.h"

/* An ordinary user has rights over a network only in the user namespace that it belongs to. Whoever else has
 * rights in there must not read this process, which holds the user's environment. */
static KM_RESULT enter(int namespace, km_error *err) {
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot become undumpable");
    if (setns(namespace, CLONE_NEWNET) == 0)
        return KM_OK;
    KM_AUTO(km_fd_drop) int owner = ioctl(namespace, NS_GET_USERNS);
    if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0 || setns(namespace, CLONE_NEWNET) < 0)
        return km_fail(err, KM_E_SYSTEM,
                       "cannot enter the namespace; that takes root, or the user who made it without root");
    return KM_OK;
}

static _Noreturn void work_inside(int namespace, km_socket_maker *make, int channel) {
    km_note note = {.kind = KM_NOTE_READY};
    km_fds made = {0};
    if (km_failed(enter(namespace, &note.error)) || km_failed(make(&made, &note.error)))
        note.kind = KM_NOTE_FAILED;
    _exit(km_note_send(channel, &note, &made) ? 0 : 1);
}

KM_RESULT km_entry_make(int namespace, km_socket_maker *make, km_fds *sockets, km_error *err) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    KM_AUTO(km_fd_drop) int channel = pair[0];
    pid_t child = fork();
    if (child == 0)
        work_inside(namespace, make, pair[1]);
    km_fd_drop(&pair[1]);
    if (child < 0)
        return km_fail_errno(err, "cannot start a process to enter the namespace");
    km_note note;
    bool has_answered = km_note_receive(channel, &note, sockets);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (!has_answered)
        return km_fail(err, KM_E_SYSTEM, "the process that entered the namespace was killed");
    return note.kind == KM_NOTE_READY ? KM_OK : km_fail(err, KM_E_SYSTEM, "%s", note.error.reason);
}

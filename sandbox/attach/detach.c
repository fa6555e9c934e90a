#include "sandbox/attach/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "sandbox/channel.h"

static void let_go_of_streams(void) {
    struct stat errors;
    bool has_reader =
        fstat(STDERR_FILENO, &errors) < 0 || S_ISFIFO(errors.st_mode) || S_ISSOCK(errors.st_mode);
    KM_AUTO(km_fd_drop) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= (has_reader ? STDERR_FILENO : STDOUT_FILENO); fd++)
        dup2(null, fd);
}

/* A child that fails has said why, and has undone its work by the time it can be reaped. */
static int await_child(pid_t child, int socket) {
    km_note note = {.kind = KM_NOTE_PROCEED};
    km_note_send(socket, &note, &(km_fds){{STDOUT_FILENO, STDERR_FILENO}, 2});
    if (km_note_receive(socket, &note, NULL))
        return EXIT_SUCCESS;
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status))
        return WEXITSTATUS(status);
    km_say("the holder died of signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    return EXIT_FAILURE;
}

KM_RESULT km_detach_fork(int *waiter, int *status, km_error *err) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    signal(SIGCHLD, SIG_DFL); /* if the caller ignored it, the child's status would be lost */
    pid_t child = fork();
    if (child == 0) {
        *waiter = pair[1];
        let_go_of_streams();
        return km_fd_close_others(waiter, 1, err);
    }
    KM_AUTO(km_fd_drop) int socket = pair[0];
    km_fd_drop(&pair[1]);
    if (child < 0)
        return km_fail_errno(err, "cannot start the holder");
    *status = await_child(child, socket);
    return KM_OK;
}

void km_detach_borrow_streams(int waiter) {
    km_note note;
    KM_AUTO(km_fds_drop) km_fds streams = {0};
    if (waiter < 0)
        return;
    if (!km_note_receive(waiter, &note, &streams) || streams.count != 2 ||
        dup2(streams.items[0], STDOUT_FILENO) < 0 || dup2(streams.items[1], STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE); /* the command was killed, and nobody is left to tell */
}

void km_detach_complete(int *waiter) {
    if (*waiter < 0)
        return;
    setsid();
    let_go_of_streams();
    km_note_send(*waiter, &(km_note){.kind = KM_NOTE_READY}, NULL);
    km_fd_drop(waiter);
}

/* The part of terminal.h that runs inside the sandbox. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/terminal/outer.h"
#include "sandbox/terminal/terminal.h"

static int first_terminal(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (km_is_terminal(fd))
            return fd;
    return -1;
}

KM_RESULT km_terminal_enter(km_sandbox *sandbox, km_error *err) {
    if (first_terminal() < 0)
        return KM_OK;
    int master = sandbox->handles[KM_HANDLE_TERMINAL] = open("/dev/ptmx", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return km_fail_errno(err, "cannot open a pty (see 'sysctl kernel.pty')");
    KM_AUTO(km_fd_drop) int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
        return km_fail_errno(err, "cannot make the pty the controlling terminal");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (km_is_terminal(fd) && dup2(slave, fd) < 0)
            return km_fail_errno(err, "cannot replace descriptor %d", fd);
    return KM_OK;
}

/* The command leads a process group in init's session. As a session's leader it could not be suspended. */
KM_RESULT km_terminal_give_to_command(const km_sandbox *sandbox, km_error *err) {
    if (setpgid(0, 0) < 0)
        return km_fail_errno(err, "cannot start a process group");
    int terminal = first_terminal();
    if (terminal < 0)
        return KM_OK;
    if (tcsetpgrp(terminal, getpid()) < 0) /* SIGTTOU has been blocked since the launcher */
        return km_fail_errno(err, "cannot give the terminal to the command");
    if (!km_note_send(sandbox->channel, &(km_note){.kind = KM_NOTE_HAS_TERMINAL}, NULL))
        return km_fail_errno(err, "cannot write to the launcher");
    return KM_OK;
}

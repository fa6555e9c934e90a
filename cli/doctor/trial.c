#include "cli/doctor/trial.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "sandbox/namespaces.h"

enum { PARENT, CHILD };

static void close_pair(int (*ends)[2]) {
    km_fd_drop(&(*ends)[PARENT]);
    km_fd_drop(&(*ends)[CHILD]);
}

static KM_RESULT open_pair(int ends[2], km_error *err) {
    signal(SIGCHLD, SIG_DFL); /* if ignored, statuses are lost */
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0
               ? km_fail_errno(err, "cannot make a socket pair")
               : KM_OK;
}

static _Noreturn void answer(int socket, km_status status, km_error *err) {
    err->code = status.code;
    send(socket, err, sizeof *err, MSG_NOSIGNAL);
    _exit(0);
}

static KM_RESULT await_answer(pid_t child, int ends[2], km_error *err) {
    km_fd_drop(&ends[CHILD]);
    bool has_answer = TEMP_FAILURE_RETRY(recv(ends[PARENT], err, sizeof *err, 0)) == sizeof *err;
    int status = 0;
    waitpid(child, &status, 0);
    if (has_answer)
        return (km_status){err->code};
    return km_fail(err, KM_E_SYSTEM, "the trial ended without an answer (%s)",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

KM_RESULT km_trial_run(km_trial *trial, km_error *err) {
    KM_AUTO(close_pair) int ends[2] = {-1, -1};
    KM_TRY(open_pair(ends, err));
    pid_t child = fork();
    if (child < 0)
        return km_fail_errno(err, "cannot start a process");
    if (child == 0)
        answer(ends[CHILD], trial(err), err);
    return await_answer(child, ends, err);
}

/* The first use of a capability is where a security module's refusal shows. */
static KM_RESULT try_inside(km_trial *trial, const km_identity *identity, int socket, km_error *err) {
    char go_ahead = 0;
    if (read(socket, &go_ahead, 1) != 1)
        return km_fail(err, KM_E_SYSTEM, "the ids were not mapped");
    if (setdomainname("", 0) < 0)
        return km_namespaces_refused("use the new namespaces", err);
    if (identity->is_root)
        KM_TRY(km_become(identity->uid, err));
    return trial(err);
}

KM_RESULT km_trial_run_inside(km_trial *trial, km_error *err) {
    KM_AUTO(close_pair) int ends[2] = {-1, -1};
    KM_AUTO(km_identity_drop) km_identity identity = {0};
    km_sandbox bare = km_sandbox_for(NULL);
    KM_TRY(open_pair(ends, err));
    KM_TRY(km_identity_choose(&identity, err));
    KM_TRY(km_namespaces_fork(&bare, err));
    if (bare.init == 0) {
        km_fd_drop(&ends[PARENT]);
        answer(ends[CHILD], try_inside(trial, &identity, ends[CHILD], err), err);
    }
    km_status mapped = km_namespaces_map_ids(bare.init, &identity, err);
    if (km_failed(mapped)) {
        kill(bare.init, SIGKILL);
        waitpid(bare.init, NULL, 0);
        return mapped;
    }
    send(ends[PARENT], "", 1, MSG_NOSIGNAL);
    return await_answer(bare.init, ends, err);
}

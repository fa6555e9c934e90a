#include "cli/doctor/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/demo/folder.h"

static const char policy_path[] = "../" KM_DEMO_POLICY;
static const char log_path[] = "../" KM_DEMO_LOG;

static _Noreturn void execute_run(int messages) {
    const char *runtime_folder = getenv("XDG_RUNTIME_DIR");
    const char *const environment[] = {
        "PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/home/doctor",
        runtime_folder != NULL ? km_format("XDG_RUNTIME_DIR=%s", runtime_folder) : NULL, NULL};
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
        dup2(messages, STDERR_FILENO) >= 0)
        execle("/proc/self/exe", "keymoat", "run", "--quiet", "--policy", policy_path, "--audit", log_path,
               "--", "true", NULL, environment);
    dprintf(messages, "cannot start keymoat through /proc/self/exe: %m\n");
    _exit(EXIT_FAILURE);
}

/* Notices may come before it. */
static km_slice last_message(km_slice messages) {
    km_slice last = KM_SLICE("keymoat run failed without a message");
    for (km_slice rest = km_slice_trim(messages); rest.len > 0;)
        last = km_slice_cut(&rest, '\n');
    km_slice prefix = KM_SLICE("keymoat: ");
    return km_slice_starts(last, prefix) ? km_slice_skip(last, prefix.len) : last;
}

static KM_RESULT run(km_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return km_fail_errno(err, "cannot make a pipe");
    KM_AUTO(km_fd_drop) int reader = ends[0];
    pid_t child = fork();
    if (child == 0)
        execute_run(ends[1]);
    km_fd_drop(&ends[1]);
    if (child < 0)
        return km_fail_errno(err, "cannot start a process");
    KM_AUTO(km_buffer_drop) km_buffer messages = {0};
    KM_TRY(km_fd_read(reader, "the run's messages", KM_MIB(1), &messages, err));
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0)
        return KM_OK;
    km_slice message = last_message(km_buffer_slice(&messages));
    return km_fail(err, KM_E_SYSTEM, "%.*s", KM_SLICE_ARGS(message));
}

KM_RESULT km_trial_launch(const char *settings, km_error *err) {
    sigset_t interruptions; /* they must not leave the folder behind */
    sigemptyset(&interruptions);
    sigaddset(&interruptions, SIGINT);
    sigaddset(&interruptions, SIGTERM);
    sigaddset(&interruptions, SIGHUP);
    sigprocmask(SIG_BLOCK, &interruptions, NULL);
    KM_AUTO(km_free_drop)
    char *policy = km_format("version: 1\ntasks: {default: {caps: {wall: 30s}, %s}}\n", settings);
    KM_AUTO(km_demo_folder_remove) char *folder = NULL;
    KM_TRY(km_demo_folder_make(km_slice_of(policy), KM_SLICE(""), &folder, err));
    return run(err);
}

#include "sandbox/files/git_program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/deadline.h"

/* Not PATH: another project's sandbox may have written a folder on it. */
static const char *const programs[] = {"/usr/bin/git", "/usr/local/bin/git", "/bin/git",
                                       "/run/current-system/sw/bin/git"};

/* An included file may be a FIFO, or endless. */
enum { PATIENCE_MS = 10000 };
#define MAX_OUTPUT_BYTES KM_MIB(256)

static const char *find_git(const km_view *view) {
    for (size_t i = 0; i < KM_COUNT(programs); i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(programs[i]);
        if (trail.failure == 0 && !km_view_is_writable(view, trail.end) &&
            km_view_planted_link(view, &trail) == NULL)
            return programs[i];
    }
    return NULL;
}

/* Returns 0 or an errno. */
static int spawn(const km_strings *argv, const km_strings *environment, int output, pid_t *child) {
    char *const none[] = {NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO) != 0 ||
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) != 0 ||
        posix_spawn_file_actions_addchdir_np(&actions, "/proc") != 0) /* no repository can be there */
        km_out_of_memory();
    int failure = posix_spawn(child, argv->items[0], &actions, NULL, argv->items,
                              environment->count > 0 ? environment->items : none);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool read_to_end(int pipe, km_buffer *output) {
    km_deadline deadline = km_deadline_after(PATIENCE_MS);
    while (km_buffer_len(output) < MAX_OUTPUT_BYTES) {
        int ready = poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, km_deadline_left_ms(deadline));
        ssize_t got = ready > 0 ? read(pipe, km_buffer_reserve(output, KM_KIB(16)), KM_KIB(16)) : -1;
        if (got > 0)
            km_buffer_commit(output, (size_t)got);
        else if (got == 0 || ready == 0 || errno != EINTR)
            return got == 0;
    }
    return false;
}

KM_RESULT km_git_run(const km_view *view, const char *const *arguments, const km_strings *environment,
                     km_buffer *output, km_error *err) {
    const char *program = find_git(view);
    if (program == NULL)
        return KM_OK;
    KM_AUTO(km_strings_drop) km_strings argv = {0};
    km_strings_add(&argv, km_slice_of(program));
    for (; *arguments != NULL; arguments++)
        km_strings_add(&argv, km_slice_of(*arguments));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return km_fail_errno(err, "cannot make a pipe");
    KM_AUTO(km_fd_drop) int reader = ends[0];
    pid_t child;
    errno = spawn(&argv, environment, ends[1], &child);
    km_fd_drop(&ends[1]);
    if (errno != 0)
        return km_fail_errno(err, "cannot run %s", program);
    bool has_ended = read_to_end(reader, output);
    if (!has_ended)
        kill(child, SIGKILL);
    int status = -1;
    waitpid(child, &status, 0);
    if (status != 0)
        return km_fail(err, KM_E_SYSTEM, "%s %s", program, has_ended ? "failed" : "did not finish");
    return KM_OK;
}

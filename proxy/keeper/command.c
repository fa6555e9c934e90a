#include "proxy/keeper/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/default_signals.h"
#include "base/file.h"
#include "base/memory.h"
#include "proxy/keeper/prompt.h"
#include "proxy/keeper/reply.h"
#include "rules/amount.h"

#define MAX_OUTPUT_BYTES KM_KIB(256)

typedef struct {
    const km_source_command *command;
    const char *name;
    pid_t pid; /* also its process group; 0 once it has been waited for */
    int status;
    int output, signals, start_failure;
    km_prompt prompt;
} running;

static void running_drop(running *child) {
    if (child->pid > 0) {
        kill(-child->pid, SIGKILL);
        kill(child->pid, SIGKILL); /* it may have no group yet */
        waitpid(child->pid, NULL, 0);
    }
    km_prompt_drop(&child->prompt);
    km_fd_drop(&child->output);
    km_fd_drop(&child->signals);
    km_fd_drop(&child->start_failure);
}

/* Its standard error is thrown away: a program that fails, or traces itself, may print the key there. */
static _Noreturn void become(const running *child, const char *program, int output, int start_failure) {
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int terminal = child->prompt.terminal;
    km_default_signals_restore();
    if (null >= 0 && (terminal >= 0 ? setpgid(0, 0) : setsid()) >= 0 && chdir("/") == 0 &&
        dup2(terminal >= 0 ? terminal : null, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0 && close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
        execv(program, child->command->words->items);
    int cause = errno;
    _exit(write(start_failure, &cause, sizeof cause) > 0 ? EXIT_FAILURE : EXIT_FAILURE + 1);
}

static KM_RESULT make_pipe(int *read_end, int *write_end, km_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return km_fail_errno(err, "cannot make a pipe");
    *read_end = ends[0];
    *write_end = ends[1];
    return fcntl(*read_end, F_SETFL, O_NONBLOCK) == 0 ? KM_OK : km_fail_errno(err, "cannot set up a pipe");
}

static KM_RESULT start(running *child, const char *program, km_error *err) {
    KM_AUTO(km_fd_drop) int output = -1;
    KM_AUTO(km_fd_drop) int start_failure = -1;
    KM_TRY(make_pipe(&child->output, &output, err));
    KM_TRY(make_pipe(&child->start_failure, &start_failure, err));
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    child->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (child->signals < 0 || (child->pid = fork()) < 0)
        return km_fail_errno(err, "cannot start %s", child->name);
    if (child->pid == 0)
        become(child, program, output, start_failure);
    return KM_OK;
}

static KM_RESULT drain(running *child, km_buffer *output, km_error *err) {
    while (child->output >= 0 && km_buffer_len(output) <= MAX_OUTPUT_BYTES) {
        ssize_t got = read(child->output, km_buffer_reserve(output, KM_KIB(16)), KM_KIB(16));
        if (got < 0)
            return KM_OK;
        if (got == 0)
            km_fd_drop(&child->output);
        km_buffer_commit(output, (size_t)got);
    }
    return child->output < 0 ? KM_OK
                             : km_fail(err, KM_E_SECRET_UNAVAILABLE,
                                       "%s printed more than the limit of 256 KiB", child->name);
}

static KM_RESULT check_on(running *child, km_error *err) {
    struct signalfd_siginfo told;
    if (read(child->signals, &told, sizeof told) < 0 ||
        waitpid(child->pid, &child->status, WNOHANG | WUNTRACED) <= 0)
        return KM_OK;
    if (!WIFSTOPPED(child->status))
        child->pid = 0;
    else if (!km_prompt_lend(&child->prompt, child->pid) || kill(-child->pid, SIGCONT) < 0)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "%s stopped to ask something at the terminal; start keymoat in the foreground",
                       child->name);
    return KM_OK;
}

/* Not for the end of its output, which an agent that it leaves running may hold open. */
static KM_RESULT wait_for_exit(running *child, km_buffer *output, km_error *err) {
    uint64_t timeout_ms = child->command->timeout_ms;
    for (uint64_t deadline = km_keeper_now_ms() + timeout_ms; child->pid != 0;) {
        struct pollfd events[] = {
            {.fd = child->command->asker}, {child->output, POLLIN, 0}, {child->signals, POLLIN, 0}};
        uint64_t now = km_keeper_now_ms();
        if (now >= deadline || poll(events, KM_COUNT(events), (int)(deadline - now)) == 0 ||
            events[0].revents != 0)
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s timed out after %s%s", child->name,
                           km_amount_format(KM_AMOUNT_TIME, timeout_ms).text,
                           child->command->has_fixed_timeout ? "" : "; the secret's 'timeout' allows more");
        KM_TRY(check_on(child, err));
        KM_TRY(drain(child, output, err));
    }
    return KM_OK;
}

static KM_RESULT judge_exit(const running *child, bool *has_declined, km_error *err) {
    int cause = 0;
    if (read(child->start_failure, &cause, sizeof cause) == sizeof cause) {
        *has_declined = cause == ENOENT;
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "cannot run %s: %s%s", child->name, strerror(cause),
                       cause == ENOEXEC ? "; a script needs a #! line" : "");
    }
    if (WIFSIGNALED(child->status))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s was ended by signal %d", child->name,
                       WTERMSIG(child->status));
    if (WEXITSTATUS(child->status) == 0)
        return KM_OK;
    *has_declined = true;
    return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                   "%s exited with status %d; what it printed could hold a key, so to see it run the command "
                   "yourself, from the folder /",
                   child->name, WEXITSTATUS(child->status));
}

KM_RESULT km_source_command_run(const km_source_command *command, km_buffer *output, bool *has_declined,
                                km_error *err) {
    KM_AUTO(running_drop)
    running child = {.command = command,
                     .name = command->words->items[0],
                     .output = -1,
                     .signals = -1,
                     .start_failure = -1,
                     .prompt = km_prompt_open(command->job)};
    KM_AUTO(km_free_drop) char *program = km_exposure_find_program(command->exposure, child.name);
    *has_declined = program == NULL;
    if (program == NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "there is no %s on PATH, of which folders that a sandbox can write don't count",
                       child.name);
    km_exposure_clean_environment(command->exposure, command->words);
    output->is_sensitive = true;
    KM_TRY(start(&child, program, err));
    KM_TRY(wait_for_exit(&child, output, err));
    return judge_exit(&child, has_declined, err);
}

#include "sandbox/gvisor/deputy.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/channel.h"
#include "sandbox/gvisor/line.h"
#include "sandbox/gvisor/runsc.h"
#include "sandbox/gvisor/stage.h"
#include "sandbox/gvisor/streams.h"
#include "sandbox/reaper.h"

typedef struct {
    const km_sandbox *sandbox;
    km_streams streams;
    pid_t runsc;
    int runsc_end; /* a pidfd */
    int line, signals;
} deputy;

/* With a terminal, runsc gives the first stream to the command as all three. */
static bool has_only_terminals(void) {
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
}

/* In a session of its own, so that the terminal's signals come to the deputy alone. */
static KM_RESULT become_runsc(const km_sandbox *sandbox, km_error *err) {
    KM_AUTO(km_free_drop) char *path = NULL;
    KM_TRY(km_runsc_find(&sandbox->view, &path, err));
    if (setsid() < 0)
        return km_fail_errno(err, "cannot start a session");
    KM_TRY(km_stage_enter(&sandbox->identity, sandbox->channel, err));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return km_runsc_execute(path, has_only_terminals(), err);
}

static KM_RESULT start_runsc(deputy *self, km_error *err) {
    self->runsc = fork();
    if (self->runsc == 0 && km_failed(become_runsc(self->sandbox, err)))
        km_reaper_abort(self->sandbox->channel, KM_EXIT_NO_SANDBOX, err);
    if (self->runsc < 0 || (self->runsc_end = (int)syscall(SYS_pidfd_open, self->runsc, 0)) < 0)
        return km_fail_errno(err, "cannot start runsc");
    return KM_OK;
}

static KM_RESULT send_order(const deputy *self, km_error *err) {
    const km_sandbox *sandbox = self->sandbox;
    KM_AUTO(km_json_drop)
    json_t *order = km_must(
        json_pack("{s:o, s:o, s:o, s:I, s:I, s:i}", "argv", km_json_from_strings(&sandbox->plan->argv), "env",
                  km_json_from_strings(&sandbox->plan->environment), "folder",
                  km_json_from_text(sandbox->view.project), "uid", (json_int_t)sandbox->identity.uid, "gid",
                  (json_int_t)sandbox->identity.gid, "umask", (int)umask(0)));
    return km_message_send(self->line, order, NULL, err);
}

static KM_RESULT start(deputy *self, km_error *err) {
    /* A core file would put a copy of the launcher's memory in the project. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        return km_fail_errno(err, "cannot turn core files off");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigdelset(&all, SIGCHLD);
    if ((self->signals = signalfd(-1, &all, SFD_CLOEXEC)) < 0)
        return km_fail_errno(err, "cannot receive signals");
    KM_TRY(km_streams_detach(&self->streams, err));
    KM_AUTO(km_fd_drop) int listener = -1;
    KM_TRY(km_line_listen(&listener, err));
    KM_TRY(start_runsc(self, err));
    struct pollfd watched[] = {{.fd = listener, .events = POLLIN}, {.fd = self->runsc_end, .events = POLLIN}};
    if (poll(watched, KM_COUNT(watched), -1) < 0 || watched[0].revents == 0)
        return km_fail(err, KM_E_SYSTEM, "runsc could not start gVisor; any message above is its own");
    KM_TRY(km_line_accept(listener, &self->line, err));
    km_fd_drop(&listener);
    return send_order(self, err);
}

void km_deputy_signal_group(pid_t process, int number) {
    sigqueue(process, number, (union sigval){0});
}

static void pass_signal_on(const deputy *self) {
    struct signalfd_siginfo signal;
    if (read(self->signals, &signal, sizeof signal) != sizeof signal)
        return;
    bool is_for_group = signal.ssi_code == SI_QUEUE || signal.ssi_signo == SIGCONT;
    km_line_say(self->line,
                signal.ssi_code == SI_KERNEL ? KM_WORD_SIGNAL_FOREGROUND
                : is_for_group               ? KM_WORD_SIGNAL_GROUP
                                             : KM_WORD_SIGNAL_COMMAND,
                (int)signal.ssi_signo);
}

/* Until the guest has started the command, signals wait. */
static KM_RESULT await_end(const deputy *self, km_word *word, km_error *err) {
    int signals = -1;
    for (;;) {
        struct pollfd watched[] = {{.fd = self->line, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
        if (poll(watched, KM_COUNT(watched), -1) < 0 && errno != EINTR)
            return km_fail_errno(err, "cannot wait for gVisor");
        if (watched[1].revents != 0)
            pass_signal_on(self);
        if (watched[0].revents == 0)
            continue;
        if (!km_line_hear(self->line, word))
            return km_fail(err, KM_E_SYSTEM, "gVisor's kernel or its init ended before the command did");
        if (word->kind == KM_WORD_STARTED)
            signals = self->signals;
        else if (word->kind == KM_WORD_CHANGED && WIFSTOPPED(word->value))
            km_note_offer(self->sandbox->channel, &(km_note){.kind = KM_NOTE_STOPPED});
        else
            return KM_OK;
    }
}

/* gVisor dies with runsc. The reader of the output may take its time, so signals can end the wait. */
static void wind_up(deputy *self) {
    if (self->runsc > 0)
        kill(self->runsc, SIGKILL);
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &endings, NULL);
    km_streams_flush(&self->streams);
}

int km_deputy_run(const km_sandbox *sandbox) {
    deputy self = {.sandbox = sandbox, .runsc_end = -1, .line = -1, .signals = -1};
    km_error err = {0};
    km_word last = {0};
    bool has_failed = km_failed(start(&self, &err)) || km_failed(await_end(&self, &last, &err));
    wind_up(&self);
    if (has_failed)
        km_reaper_abort(sandbox->channel, KM_EXIT_NO_SANDBOX, &err);
    if (last.kind == KM_WORD_EXEC_FAILED)
        return last.value;
    /* The launcher heeds the first such note, not init's about the deputy. */
    km_note_send(sandbox->channel, &(km_note){.kind = KM_NOTE_EXITED, .value = last.value}, NULL);
    _exit(0);
}

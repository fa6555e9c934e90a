#include "sandbox/attach/holder.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/memory.h"
#include "sandbox/attach/detach.h"
#include "sandbox/attach/handover.h"
#include "sandbox/summary.h"
#include "sandbox/terminal/console.h"

/* No event tells that a path has stopped leading to a namespace. */
enum { PATH_CHECK_MS = 500, SIGNAL_STATUS = 128 };

/* For the `exit` record. There is no cause while the run goes on. */
typedef struct {
    int status;
    const char *cause;
} ending;

static sigset_t ending_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < KM_COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void km_holder_hold_signals(void) {
    sigset_t set = ending_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void on_event(void *owner, const json_t *event) {
    (void)owner;
    const char *name = json_string_value(json_object_get(event, "event"));
    KM_AUTO(km_free_drop) char *reason = km_json_to_string(json_object_get(event, "message"));
    if (strcmp(name, "freeze") == 0)
        km_console_say("the run's traffic is held until 'keymoat thaw': %s",
                       reason != NULL ? reason : "frozen");
    else if (strcmp(name, "thaw") == 0)
        km_console_say("the run's traffic goes on");
}

static ending raise_alert(km_proxy_link *proxy, const char *reason) {
    json_t *alert = km_must(json_pack("{s:s, s:s, s:o}", "signal", "link", "action", "kill", "reason",
                                      km_json_from_text(reason)));
    km_proxy_submit(proxy, "alert", alert, NULL, NULL);
    return (ending){KM_EXIT_CAPPED, "monitor"};
}

static ending look_for_ending(km_attachment *self, int signals) {
    km_error err;
    if (km_failed(km_proxy_hear(&self->proxy, &err)) && self->proxy.end_reason == NULL) {
        km_console_say("%s; the namespace has no network", err.reason);
        return (ending){KM_EXIT_NO_SANDBOX, "failure"};
    }
    if (self->proxy.end_reason != NULL)
        return (ending){KM_EXIT_CAPPED, self->proxy.end_cause};
    if (km_failed(km_links_review(self->news, self->links.tap, &err)))
        return raise_alert(&self->proxy, err.reason);
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) == sizeof received)
        return (ending){SIGNAL_STATUS + (int)received.ssi_signo, "signal"};
    return (ending){0, km_target_is_gone(&self->target) ? "exit" : NULL};
}

static ending hold(km_attachment *self, int signals) {
    struct pollfd watched[] = {{.fd = self->proxy.socket, .events = POLLIN},
                               {.fd = self->news, .events = POLLIN},
                               {.fd = signals, .events = POLLIN},
                               {.fd = self->target.process, .events = POLLIN}};
    ending end;
    while ((end = look_for_ending(self, signals)).cause == NULL)
        poll(watched, KM_COUNT(watched), self->target.path != NULL ? PATH_CHECK_MS : -1);
    return end;
}

/* True if the run came to its own end, and that is on record. */
static bool conclude(km_attachment *self, ending end) {
    KM_AUTO(km_json_drop) json_t *summary = NULL;
    km_error err;
    if (!self->proxy.is_broken &&
        km_failed(km_attachment_finish(self, end.status, end.cause, &summary, &err))) {
        km_console_say("cannot record the end of the run: %s", err.reason);
        return false;
    }
    if (self->proxy.end_reason != NULL)
        km_console_say("the proxy ended the run, and the namespace has no network: %s",
                       self->proxy.end_reason);
    if (!self->is_quiet)
        km_summary_say(summary, self->proxy.end_reason);
    return self->proxy.end_reason == NULL && km_is_commands_own_end(end.cause);
}

static int attend(const char *argument) {
    KM_AUTO(km_attachment_drop) km_attachment self = KM_NO_ATTACHMENT;
    sigset_t set = ending_signals();
    KM_AUTO(km_fd_drop) int signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    km_error err;
    if (km_failed(km_handover_receive(argument, &self, &err)) || signals < 0) {
        km_console_say("%s", signals < 0 ? "cannot wait for signals" : err.reason);
        return EXIT_FAILURE;
    }
    self.proxy.on_event = on_event;
    km_detach_complete(&self.waiter);
    return conclude(&self, hold(&self, signals)) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int km_holder_run(const char *argument) {
    prctl(PR_SET_NAME, "keymoat-holder", 0, 0, 0);
    int status = attend(argument);
    km_console_close(); /* only now, as it can block */
    return status;
}

#include "sandbox/monitor/frost.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "sandbox/caps/limits.h"
#include "sandbox/terminal/console.h"
#include "sandbox/terminal/shared_io.h"

/* A process that sleeps deep in the kernel counts as frozen only when it wakes, but runs no code before. */
enum { PATIENCE_MS = 1000, LOOK_MS = 2 };

static km_limits *limits_of(const km_frost *self) {
    return self->supervisor->sandbox->limits;
}

static void watch(km_duty *duty, km_wait *wait) {
    if (KM_OWNER(duty, km_frost, duty)->order != 0)
        km_wait_until(wait, km_deadline_after(LOOK_MS));
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    (void)polled;
    km_frost *self = KM_OWNER(duty, km_frost, duty);
    bool is_frozen = self->reason != NULL;
    if (self->order == 0 || self->supervisor->is_over ||
        (is_frozen && !km_limits_are_still(limits_of(self)) && km_deadline_left_ms(self->patience) > 0))
        return;
    km_proxy_submit(self->supervisor->proxy, "obeyed",
                    km_must(json_pack("{s:I, s:b}", "order", self->order, "frozen", is_frozen)), NULL, NULL);
    self->order = 0;
}

void km_frost_open(km_frost *frost, km_supervisor *supervisor) {
    *frost = (km_frost){.duty = {.watch = watch, .advance = advance}, .supervisor = supervisor};
    km_supervisor_add(supervisor, &frost->duty);
}

void km_frost_close(km_frost *frost) {
    km_proxy_forget(frost->supervisor->proxy, frost);
    free(frost->reason);
}

static char *take_order(km_frost *self, const json_t *event) {
    self->order = json_integer_value(json_object_get(event, "order"));
    self->patience = km_deadline_after(PATIENCE_MS);
    return km_proxy_message_of(event);
}

static char *way_to_thaw(const km_frost *self, const json_t *event) {
    bool needs_admin = json_is_true(json_object_get(event, "needs_admin"));
    const km_plan *plan = self->supervisor->sandbox->plan;
    KM_AUTO(km_buffer_drop) km_buffer option = {0};
    if (plan->socket_path != NULL) {
        km_buffer_add_text(&option, " --socket ");
        km_text_add_word(&option, km_slice_of(plan->socket_path));
    }
    return km_format("to let it go on, %srun 'keymoat thaw %s%s'", needs_admin ? "an admin must " : "",
                     plan->run_id, km_buffer_text(&option));
}

static bool is_pending(int number) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

/* Without a freezer the monitor kills, as the launch warned. An operator is told, and can choose. */
void km_frost_freeze(km_frost *frost, const json_t *event) {
    KM_AUTO(km_free_drop) char *reason = take_order(frost, event);
    KM_AUTO(km_free_drop) char *way = way_to_thaw(frost, event);
    const char *cause = km_proxy_cause_of(event);
    if (frost->reason != NULL || km_limits_freeze(limits_of(frost))) {
        free(frost->reason);
        frost->reason = km_strdup(reason);
        frost->cause = cause;
        frost->has_stale_sigcont = is_pending(SIGCONT);
        if (json_is_true(json_object_get(event, "needs_admin")))
            km_console_say("froze the run: %s; %s; Ctrl-C or SIGTERM ends it", reason, way);
        else
            km_console_say("froze the run: %s; %s or 'kill -CONT %d'; Ctrl-C or SIGTERM ends it", reason, way,
                           getpid());
    } else if (strcmp(cause, "operator") == 0) {
        km_console_say("the run's traffic is held: %s; with no cgroup freezer, its processes go on; %s",
                       reason, way);
    } else {
        km_supervisor_end(frost->supervisor, (km_outcome){KM_EXIT_CAPPED, cause},
                          "killed the run, which could not be frozen: %s", reason);
    }
}

void km_frost_thaw(km_frost *frost, const json_t *event) {
    KM_AUTO(km_free_drop) char *reason = take_order(frost, event);
    km_console_say("the run goes on: %s", reason);
    if (frost->reason != NULL)
        km_limits_thaw(limits_of(frost));
    free(frost->reason);
    frost->reason = NULL;
}

/* A yes has come before this, as an event. */
static void on_thaw_answered(void *owner, const json_t *reply) {
    (void)owner;
    if (json_is_true(json_object_get(reply, "ok")))
        return;
    KM_AUTO(km_free_drop) char *reason = km_proxy_message_of(reply);
    km_console_say("the run stays frozen: %s", reason);
}

bool km_frost_take_signal(km_frost *frost, int number, pid_t sender) {
    km_supervisor *supervisor = frost->supervisor;
    if (number == SIGCONT && frost->has_stale_sigcont)
        frost->has_stale_sigcont = false;
    else if (number == SIGCONT && sender != 0)
        km_proxy_submit(supervisor->proxy, "thaw", km_must(json_pack("{s:i}", "by", sender)),
                        on_thaw_answered, frost);
    else if (km_signal_asks_to_end(number))
        km_supervisor_end(supervisor, (km_outcome){KM_EXIT_CAPPED, frost->cause}, "killed the frozen run: %s",
                          frost->reason);
    else /* after a stop, the shell's `fg` would thaw it */
        return number == SIGTSTP || number == SIGCONT;
    return true;
}

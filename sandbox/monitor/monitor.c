#include "sandbox/monitor/monitor.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox/caps/limits.h"
#include "sandbox/terminal/console.h"

#define KILLED ((km_outcome){KM_EXIT_CAPPED, "monitor"})

struct km_monitor {
    km_supervisor *supervisor;
    char *frozen_for; /* NULL while it isn't */
};

static void freeze(km_monitor *self, const json_t *event) {
    char *reason = km_json_to_string(json_object_get(event, "message"));
    if (reason == NULL || self->frozen_for != NULL) {
        free(reason);
        return;
    }
    self->frozen_for = reason;
    if (km_limits_freeze(self->supervisor->sandbox->limits))
        km_console_say("froze the run: %s; to let it go on, run 'kill -CONT %d'; Ctrl-C or SIGTERM ends it",
                       reason, getpid());
    else
        km_supervisor_end(self->supervisor, KILLED, "killed the run, which could not be frozen: %s", reason);
}

static void thaw(km_monitor *self, pid_t sender) {
    km_proxy_submit(self->supervisor->proxy, "thaw", km_must(json_pack("{s:i}", "by", sender)), NULL, NULL);
    km_limits_thaw(self->supervisor->sandbox->limits);
    free(self->frozen_for);
    self->frozen_for = NULL;
}

static void on_event(void *owner, const json_t *event) {
    km_monitor *self = owner;
    const char *name = json_string_value(json_object_get(event, "event"));
    if (!self->supervisor->is_over && strcmp(name, "freeze") == 0)
        freeze(self, event);
}

KM_RESULT km_monitor_open(km_supervisor *supervisor, km_monitor **out, km_error *err) {
    (void)err;
    km_monitor *self = *out = KM_NEW(km_monitor);
    self->supervisor = supervisor;
    supervisor->proxy->on_event = on_event;
    supervisor->proxy->event_owner = self;
    return KM_OK;
}

void km_monitor_close(km_monitor *monitor) {
    if (monitor == NULL)
        return;
    km_proxy_link *proxy = monitor->supervisor->proxy;
    km_proxy_forget(proxy, monitor);
    proxy->on_event = NULL;
    proxy->event_owner = NULL;
    free(monitor->frozen_for);
    free(monitor);
}

bool km_monitor_is_frozen(const km_supervisor *supervisor) {
    const km_monitor *self = supervisor->proxy->event_owner;
    return self != NULL && self->frozen_for != NULL;
}

bool km_monitor_take_signal(km_supervisor *supervisor, int number, pid_t sender) {
    km_monitor *self = supervisor->proxy->event_owner;
    if (!km_monitor_is_frozen(supervisor))
        return false;
    if (number == SIGCONT && sender != 0)
        thaw(self, sender);
    else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        km_supervisor_end(supervisor, KILLED, "killed the frozen run: %s", self->frozen_for);
    else /* after a stop, the shell's `fg` would thaw it */
        return number == SIGTSTP || number == SIGCONT;
    return true;
}

#include "sandbox/supervisor.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "sandbox/terminal/terminal.h"

enum { SIGNAL_STATUS_BASE = 128 };
enum { PROXY, INIT, PUBLISHER };

#define NO_SANDBOX KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX)

void km_supervisor_add(km_supervisor *supervisor, km_duty *duty) {
    duty->next = supervisor->own_duty.next;
    supervisor->own_duty.next = duty;
}

void km_supervisor_end(km_supervisor *supervisor, km_outcome outcome, const char *format, ...) {
    if (supervisor->explanation != NULL)
        return;
    km_sandbox_kill(supervisor->sandbox);
    supervisor->is_over = true;
    supervisor->outcome = outcome;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&supervisor->explanation, format, arguments) < 0)
        km_out_of_memory();
    va_end(arguments);
}

void km_supervisor_tell_init(const km_supervisor *supervisor, km_note_kind kind, int value) {
    km_note_send(supervisor->sandbox->channel, &(km_note){.kind = kind, .value = value}, NULL);
}

static void on_command_exited(km_supervisor *self, int wait_status) {
    if (self->is_over)
        return;
    self->is_over = true;
    self->outcome = WIFSIGNALED(wait_status)
                        ? (km_outcome){SIGNAL_STATUS_BASE + WTERMSIG(wait_status), "signal"}
                        : (km_outcome){WEXITSTATUS(wait_status), "exit"};
}

static void on_init_failed(km_supervisor *self, int status, const char *reason) {
    self->has_init_failed = self->explanation == NULL;
    km_supervisor_end(self, KM_OUTCOME_FAILURE(status), "%s", reason);
}

static void hear_init(km_supervisor *self) {
    km_note note;
    KM_AUTO(km_fds_drop) km_fds sockets = {0};
    if (!km_note_receive(self->sandbox->channel, &note, &sockets))
        on_init_failed(self, KM_EXIT_NO_SANDBOX, "the sandbox's init was killed");
    else if (note.kind == KM_NOTE_SOCKETS)
        km_publisher_give_sockets(self->publisher, &sockets);
    else if (note.kind == KM_NOTE_EXITED)
        on_command_exited(self, note.value);
    else if (note.kind == KM_NOTE_FAILED)
        on_init_failed(self, note.value, note.error.reason);
    else
        km_terminal_hear(self->sandbox->terminal, &note);
}

static void hear_proxy(km_supervisor *self) {
    km_error err;
    if (km_failed(km_proxy_hear(self->proxy, &err)))
        km_supervisor_end(self, NO_SANDBOX, "killed the sandbox: %s", err.reason);
    else if (self->proxy->end_reason != NULL)
        km_supervisor_end(self, km_outcome_of_end(self->proxy), "the proxy ended the run: %s",
                          self->proxy->end_reason);
}

static void watch(km_duty *duty, km_wait *wait) {
    km_supervisor *self = KM_OWNER(duty, km_supervisor, own_duty);
    if (km_publisher_needs_sockets(self->publisher))
        km_supervisor_tell_init(self, KM_NOTE_NEED_SOCKETS, 0);
    km_wait_for(wait, self->proxy->socket, POLLIN);
    km_wait_for(wait, self->sandbox->channel, POLLIN);
    struct pollfd ports[KM_PUBLISHER_WATCHES];
    size_t count = km_publisher_watch(self->publisher, ports);
    for (size_t i = 0; i < count; i++)
        km_wait_for(wait, ports[i].fd, ports[i].events);
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    km_supervisor *self = KM_OWNER(duty, km_supervisor, own_duty);
    if (polled[PROXY].revents != 0)
        hear_proxy(self);
    if (!self->is_over) /* or the sandbox's death would look like a clean end to its connections */
        km_publisher_advance(self->publisher, polled + PUBLISHER);
    if (polled[INIT].revents != 0)
        hear_init(self);
}

void km_supervise(km_supervisor *supervisor) {
    supervisor->own_duty.watch = watch;
    supervisor->own_duty.advance = advance;
    hear_proxy(supervisor);
    if (!supervisor->is_over)
        km_supervisor_tell_init(supervisor, KM_NOTE_PROCEED, 0);
    km_wait wait = {0};
    while (!supervisor->is_over)
        if (!km_duties_take_turn(&supervisor->own_duty, &wait))
            km_supervisor_end(supervisor, NO_SANDBOX, "cannot wait: %s", strerror(errno));
    free(wait.watched);
    if (supervisor->explanation == NULL)
        km_publisher_drain(supervisor->publisher);
}

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/environment.h"
#include "sandbox/gate/file_ids.h"
#include "sandbox/gate/gate_state.h"
#include "sandbox/gate/refusals.h"
#include "sandbox/terminal/console.h"

/* An active ticket holds descriptors and arguments. A waiting one is small, and there is one at most for
 * each thread inside, unless threads die waiting, which the second bound is for. */
enum { MAX_ACTIVE = 32, MAX_WAITING = 4096 };
enum { CALLS, CHILDREN };

static void begin(km_ticket *ticket) {
    const struct seccomp_data *call = &ticket->call.data;
    int number = km_call_is_foreign(call) ? -1 : call->nr;
    if (number == SYS_execve || number == SYS_execveat)
        km_gate_begin_exec(ticket);
    else if (number == SYS_exit_group)
        km_gate_begin_failure(ticket);
    else
        km_gate_begin_refusal(ticket);
}

/* At once, since until then a signal makes the call fail with EINTR. */
static void receive(km_gate *gate) {
    km_ticket *ticket = KM_NEW(km_ticket);
    ticket->gate = gate;
    if (!km_call_receive(gate->notifications, &ticket->call)) {
        free(ticket);
        return;
    }
    DL_APPEND(gate->waiting, ticket);
    gate->waiting_count++;
}

static void activate_next(km_gate *gate) {
    km_ticket *ticket = gate->waiting;
    DL_DELETE(gate->waiting, ticket);
    gate->waiting_count--;
    DL_APPEND(gate->active, ticket);
    gate->active_count++;
    begin(ticket);
}

static void retire(km_gate *gate, km_ticket *ticket) {
    DL_DELETE(gate->active, ticket);
    gate->active_count--;
    km_proxy_forget(gate->supervisor->proxy, ticket);
    km_escort_drop(&ticket->escort);
    km_exec_free(ticket->exec);
    free(ticket);
}

static bool is_finished(const km_ticket *ticket) {
    return ticket->stage == KM_TICKET_DONE && ticket->escort.traced == 0;
}

static bool can_activate(const km_gate *gate) {
    return gate->waiting != NULL && gate->active_count < MAX_ACTIVE;
}

static void watch(km_duty *duty, km_wait *wait) {
    km_gate *gate = KM_OWNER(duty, km_gate, duty);
    km_wait_for(wait, gate->waiting_count < MAX_WAITING ? gate->notifications : -1, POLLIN);
    km_wait_for(wait, gate->children, POLLIN);
    if (can_activate(gate))
        km_wait_until(wait, (km_deadline){0});
    if (gate->held != NULL)
        km_wait_until(wait, gate->next_look);
}

/* One call is begun in a turn, so that a flood of them can't keep the launcher from its other duties. */
static void advance(km_duty *duty, const struct pollfd *polled) {
    km_gate *gate = KM_OWNER(duty, km_gate, duty);
    struct signalfd_siginfo signal;
    bool has_child_changed =
        polled[CHILDREN].revents != 0 && read(gate->children, &signal, sizeof signal) > 0;
    if ((polled[CALLS].revents & POLLIN) != 0)
        receive(gate);
    if (can_activate(gate) && !gate->supervisor->is_over)
        activate_next(gate);
    km_gate_look_at_held(gate);
    for (km_ticket *ticket = gate->active; ticket != NULL && has_child_changed; ticket = ticket->next)
        km_gate_follow_exec(ticket);
    for (km_ticket *ticket = gate->active, *next = NULL; ticket != NULL; ticket = next) {
        next = ticket->next;
        if (ticket->stage == KM_TICKET_ADMITTED)
            km_gate_escort_exec(ticket);
        if (is_finished(ticket))
            retire(gate, ticket);
    }
}

static KM_RESULT look_up_commands(km_gate *gate, km_error *err) {
    const km_sandbox *sandbox = gate->supervisor->sandbox;
    KM_AUTO(km_file_ids_restore) km_file_ids ids = km_file_ids_assume(&sandbox->identity);
    km_viewpoint from = {.root = sandbox->handles[KM_HANDLE_ROOT], .folder = -1, .judges = true};
    KM_AUTO(km_found_drop) km_found project = km_walk(&from, sandbox->view.project);
    from.folder = project.fd;
    const char *search_path = km_environment_get(&sandbox->plan->environment, "PATH");
    return km_catalogue_make(&gate->catalogue, &sandbox->plan->commands, search_path, &from, err);
}

KM_RESULT km_gate_open(km_supervisor *supervisor, km_gate **out, km_error *err) {
    const km_sandbox *sandbox = supervisor->sandbox;
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD); /* held since the launch began */
    km_gate *gate = *out = KM_NEW(km_gate);
    *gate = (km_gate){.duty = {.watch = watch, .advance = advance},
                      .supervisor = supervisor,
                      .notifications = sandbox->handles[KM_HANDLE_NOTIFICATIONS],
                      .children = signalfd(-1, &child_changed, SFD_NONBLOCK | SFD_CLOEXEC),
                      .is_gated = sandbox->plan->commands.is_gated};
    if (gate->children < 0)
        return km_fail_errno(err, "cannot receive signals");
    KM_TRY(km_file_ids_prepare(&sandbox->identity, err));
    if (gate->is_gated)
        KM_TRY(look_up_commands(gate, err));
    for (size_t i = 0; i < gate->catalogue.notices.count; i++)
        km_console_say("%s", gate->catalogue.notices.items[i]);
    km_notifications_hasten(gate->notifications);
    km_supervisor_add(supervisor, &gate->duty);
    return KM_OK;
}

void km_gate_close(km_gate *gate) {
    if (gate == NULL)
        return;
    while (gate->held != NULL)
        km_gate_unhold(gate->held);
    DL_CONCAT(gate->active, gate->waiting);
    while (gate->active != NULL)
        retire(gate, gate->active);
    km_last_denial_drop(&gate->last_denial);
    km_catalogue_drop(&gate->catalogue);
    km_strings_drop(&gate->probes);
    km_fd_drop(&gate->children);
    free(gate);
}

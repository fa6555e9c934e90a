/* An exec's way through the gate. It is first decided on what its caller's memory and the files say, so that
 * a denial is a plain EACCES. Another thread can change those, so the decision binds only once the loaded
 * program, stopped before its first instruction, proves to be the one that was decided. */
#include <errno.h>

#include "base/memory.h"
#include "sandbox/gate/file_ids.h"
#include "sandbox/gate/gate_state.h"

static void fail(km_ticket *ticket, int failure) {
    km_call_fail(ticket->gate->notifications, &ticket->call, failure);
    ticket->stage = KM_TICKET_DONE;
}

static void ask(km_ticket *ticket, km_proxy_listener *on_reply) {
    ticket->stage = KM_TICKET_ASKING;
    km_proxy_submit(ticket->gate->supervisor->proxy, "exec", km_exec_report(ticket->exec), on_reply, ticket);
}

static bool allows(const json_t *reply) {
    const char *decision = json_string_value(json_object_get(reply, "decision"));
    return json_is_true(json_object_get(reply, "ok")) && decision != NULL && strcmp(decision, "allow") == 0;
}

static void refuse_to_start(km_gate *gate, const json_t *reply) {
    bool is_decided = json_is_true(json_object_get(reply, "ok"));
    KM_AUTO(km_free_drop)
    char *why = km_json_to_string(json_object_get(reply, is_decided ? "reason" : "message"));
    km_outcome outcome =
        is_decided ? (km_outcome){KM_EXIT_CANNOT_RUN, "denied"} : KM_OUTCOME_FAILURE(KM_EXIT_NO_SANDBOX);
    km_supervisor_end(gate->supervisor, outcome, "the command did not start: %s",
                      why != NULL ? why : "the proxy gave no reason");
}

static int read_exec(km_ticket *ticket) {
    const km_gate *gate = ticket->gate;
    const km_sandbox *sandbox = gate->supervisor->sandbox;
    KM_AUTO(km_file_ids_restore) km_file_ids ids = km_file_ids_assume(&sandbox->identity);
    ticket->exec = KM_NEW(km_exec);
    return km_exec_read(ticket->exec, &ticket->call, sandbox->handles[KM_HANDLE_ROOT],
                        gate->is_gated ? &gate->catalogue : NULL);
}

static void admit(km_ticket *ticket) {
    ticket->stage = KM_TICKET_ADMITTED;
    km_gate_escort_exec(ticket);
}

static km_proxy_listener on_decided;

/* A person takes long, and the sandbox has had all that time to change what the exec's names lead to. */
static void admit_if_unchanged(km_ticket *ticket) {
    km_exec *approved = ticket->exec;
    int failure = read_exec(ticket);
    if (failure != 0 || !km_call_still_waits(ticket->gate->notifications, &ticket->call))
        fail(ticket, failure != 0 ? failure : ESRCH);
    else if (km_exec_is_unchanged(ticket->exec, approved))
        admit(ticket);
    else
        ask(ticket, on_decided);
    km_exec_free(approved);
}

static void deny(km_ticket *ticket, const json_t *reply) {
    km_gate *gate = ticket->gate;
    if (!gate->has_admitted)
        refuse_to_start(gate, reply);
    fail(ticket, EACCES);
    km_last_denial_set(&gate->last_denial, ticket->exec);
    ticket->exec = NULL;
}

static void on_decided(void *owner, const json_t *message) {
    km_ticket *ticket = owner;
    const char *approval = json_string_value(json_object_get(message, "approval"));
    bool was_held = ticket->approval != NULL;
    if (was_held)
        km_gate_unhold(ticket);
    if (json_object_get(message, "event") != NULL)
        km_gate_hold(ticket, approval != NULL ? approval : "");
    else if (!allows(message))
        deny(ticket, message);
    else if (was_held)
        admit_if_unchanged(ticket);
    else
        admit(ticket);
}

/* The kernel is never asked about a miss: the file could appear meanwhile. */
void km_gate_begin_exec(km_ticket *ticket) {
    km_gate *gate = ticket->gate;
    int failure = read_exec(ticket);
    /* A thread that a debugger holds in its own exec could keep a seize waiting for ever. */
    ticket->exec->is_unverified |= !gate->is_gated && !ticket->exec->caller.is_alone;
    if (failure != 0 || !km_call_still_waits(gate->notifications, &ticket->call))
        fail(ticket, failure != 0 ? failure : ESRCH);
    else if (km_last_denial_covers(&gate->last_denial, ticket->exec))
        fail(ticket, EACCES);
    else
        ask(ticket, on_decided);
}

static bool is_process_escorted(const km_gate *gate, pid_t process) {
    for (const km_ticket *other = gate->active; other != NULL; other = other->next)
        if (other->escort.traced != 0 && other->escort.process == process)
            return true;
    return false;
}

static void let_through(km_ticket *ticket, km_ticket_stage stage) {
    ticket->gate->has_admitted = true;
    km_call_continue(ticket->gate->notifications, &ticket->call);
    ticket->stage = stage;
}

/* Under a gate a failed seize is a denial. Without one it is usual, as under a debugger, and the log says
 * that the facts are the caller's word. */
static void ask_without_escort(km_ticket *ticket, int failure) {
    km_exec *exec = ticket->exec;
    exec->is_unverified = !ticket->gate->is_gated;
    if (ticket->gate->is_gated)
        km_forecast_refuse(
            &exec->forecast,
            km_format("keymoat cannot trace the exec (%s), as 'commands' needs; see 'keymoat doctor'",
                      strerror(failure)));
    ask(ticket, on_decided);
}

void km_gate_escort_exec(km_ticket *ticket) {
    const km_gate *gate = ticket->gate;
    const km_exec *exec = ticket->exec;
    if (gate->supervisor->is_over || is_process_escorted(gate, exec->caller.process))
        return;
    if (!km_call_still_waits(gate->notifications, &ticket->call))
        ticket->stage = KM_TICKET_DONE;
    else if (exec->is_unverified)
        let_through(ticket, KM_TICKET_DONE);
    else if (km_escort_begin(&ticket->escort, exec->thread, exec->caller.process))
        let_through(ticket, KM_TICKET_ESCORTED);
    else
        ask_without_escort(ticket, errno);
}

static void on_decided_again(void *owner, const json_t *reply) {
    km_ticket *ticket = owner;
    if (allows(reply) && !ticket->gate->is_gated)
        km_escort_release(&ticket->escort);
    else
        km_escort_kill(&ticket->escort);
    ticket->stage = KM_TICKET_DONE;
}

void km_gate_follow_exec(km_ticket *ticket) {
    bool has_arrived = km_escort_has_arrived(&ticket->escort);
    if (ticket->stage != KM_TICKET_ESCORTED || (!has_arrived && ticket->escort.traced != 0))
        return;
    ticket->stage = KM_TICKET_DONE;
    if (has_arrived && !km_exec_confirm(ticket->exec, ticket->gate->is_gated))
        ask(ticket, on_decided_again);
    else
        km_escort_release(&ticket->escort);
}

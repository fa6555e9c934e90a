/* The calls other than exec that reach the gate: those that are refused, and exits that tell of a failure. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/gate/gate_state.h"
#include "sandbox/gate/refusals.h"

/* Past so many kinds of probe, each further one is recorded every time. */
enum { MAX_PROBES = 256 };

static void report(km_ticket *ticket, const char *op, json_t *members, km_proxy_listener *on_recorded) {
    pid_t thread = (pid_t)ticket->call.pid;
    km_syscaller caller;
    KM_AUTO(km_free_drop) char *program = km_syscaller_link(thread, "exe");
    json_object_set_new(members, "pid",
                        json_integer(km_syscaller_identify(thread, &caller) ? caller.process : thread));
    json_object_set_new(members, "program", km_json_from_text(program));
    ticket->stage = KM_TICKET_ASKING;
    km_proxy_submit(ticket->gate->supervisor->proxy, op, members, on_recorded, ticket);
}

/* A program of another architecture could make no call at all, so it is ended as the kernel would end it. */
static void signal_caller(const km_ticket *ticket) {
    km_syscaller caller;
    KM_AUTO(km_fd_drop)
    int process = km_syscaller_identify((pid_t)ticket->call.pid, &caller)
                      ? (int)syscall(SYS_pidfd_open, caller.process, 0)
                      : -1;
    if (km_call_still_waits(ticket->gate->notifications, &ticket->call))
        syscall(SYS_pidfd_send_signal, process, SIGSYS, NULL, 0);
}

/* The answer is no whether or not the record could be written. */
static void on_refusal_recorded(void *owner, const json_t *reply) {
    (void)reply;
    km_ticket *ticket = owner;
    if (km_call_is_foreign(&ticket->call.data))
        signal_caller(ticket);
    km_call_fail(ticket->gate->notifications, &ticket->call, km_refusal_of(&ticket->call.data).failure);
    ticket->stage = KM_TICKET_DONE;
}

void km_gate_begin_refusal(km_ticket *ticket) {
    km_strings *probes = &ticket->gate->probes;
    km_refusal refusal = km_refusal_of(&ticket->call.data);
    if (refusal.is_probe && km_strings_has(probes, refusal.name)) {
        on_refusal_recorded(ticket, NULL);
        return;
    }
    if (refusal.is_probe && probes->count < MAX_PROBES)
        km_strings_add(probes, km_slice_of(refusal.name));
    report(ticket, "syscall",
           km_must(json_pack("{s:s, s:s, s:b}", "name", refusal.name, "reason", refusal.reason, "probe",
                             refusal.is_probe)),
           on_refusal_recorded);
}

static void on_failure_recorded(void *owner, const json_t *reply) {
    (void)reply;
    km_ticket *ticket = owner;
    km_call_continue(ticket->gate->notifications, &ticket->call);
    ticket->stage = KM_TICKET_DONE;
}

void km_gate_begin_failure(km_ticket *ticket) {
    report(ticket, "failure",
           km_must(json_pack("{s:i}", "status", (int)(ticket->call.data.args[0] & UINT8_MAX))),
           on_failure_recorded);
}

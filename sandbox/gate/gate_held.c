/* Execs that wait for a person. They stand aside from the active tickets, so that other calls go on. */
#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "sandbox/gate/gate_state.h"

/* The kernel says nothing when a caller dies or is signalled. */
enum { LOOK_MS = 200 };

void km_gate_hold(km_ticket *ticket, const char *approval) {
    km_gate *gate = ticket->gate;
    DL_DELETE(gate->active, ticket);
    gate->active_count--;
    DL_APPEND(gate->held, ticket);
    ticket->approval = km_strdup(approval);
}

void km_gate_unhold(km_ticket *ticket) {
    km_gate *gate = ticket->gate;
    DL_DELETE(gate->held, ticket);
    DL_APPEND(gate->active, ticket);
    gate->active_count++;
    free(ticket->approval);
    ticket->approval = NULL;
}

/* Only a signal that kills outright ends the kernel's wait. One that has a handler, or dumps core, would
 * otherwise be put off until the person answers. */
static void withdraw_if_unwanted(km_ticket *ticket) {
    const km_gate *gate = ticket->gate;
    if (km_call_still_waits(gate->notifications, &ticket->call) &&
        !km_syscaller_is_asked_to_end(ticket->exec->thread))
        return;
    km_proxy_link *proxy = gate->supervisor->proxy;
    km_proxy_forget(proxy, ticket);
    km_proxy_submit(proxy, "withdraw", km_must(json_pack("{s:s}", "approval", ticket->approval)), NULL, NULL);
    km_gate_unhold(ticket);
    km_call_fail(gate->notifications, &ticket->call, EINTR);
    ticket->stage = KM_TICKET_DONE;
}

void km_gate_look_at_held(km_gate *gate) {
    if (gate->held == NULL || km_deadline_left_ms(gate->next_look) > 0)
        return;
    gate->next_look = km_deadline_after(LOOK_MS);
    for (km_ticket *ticket = gate->held, *next = NULL; ticket != NULL; ticket = next) {
        next = ticket->next;
        withdraw_if_unwanted(ticket);
    }
}

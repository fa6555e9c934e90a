/* The launcher while the command runs: it hears init and the proxy, and gives each duty its turns. */
#pragma once

#include "base/exit_status.h"
#include "sandbox/channel.h"
#include "sandbox/duty.h"
#include "sandbox/proxy_link.h"
#include "sandbox/publish/publisher.h"
#include "sandbox/sandbox.h"

typedef struct {
    int status;        /* of `run` */
    const char *cause; /* as `finish` names it; it must last as long as the process */
} km_outcome;

#define KM_OUTCOME_FAILURE(exit_status) ((km_outcome){exit_status, "failure"})

/* Once the proxy has ended the run. */
static inline km_outcome km_outcome_of_end(const km_proxy_link *proxy) {
    return (km_outcome){km_status_of_end(proxy->end_cause), proxy->end_cause};
}

typedef struct km_supervisor {
    km_sandbox *sandbox;
    km_proxy_link *proxy;
    km_publisher *publisher;
    km_duty own_duty; /* the first in the list */

    bool is_over;
    bool has_init_failed; /* and that is why */
    km_outcome outcome;
    char *explanation; /* NULL if the command ended by itself */
} km_supervisor;

void km_supervisor_add(km_supervisor *supervisor, km_duty *duty);
/* Starts the command, and returns when it has ended or must be ended. */
void km_supervise(km_supervisor *supervisor);
/* Kills the sandbox now. The user gets the explanation once it is gone. Only the first call counts, but
 * that overrides the command's own status. */
void km_supervisor_end(km_supervisor *supervisor, km_outcome outcome, const char *format, ...)
    KM_PRINTF(3, 4);
/* If init is gone, the supervisor finds out in its next turn. */
void km_supervisor_tell_init(const km_supervisor *supervisor, km_note_kind kind, int value);

/* The inside of the gate, shared by the files that answer each kind of call. */
#pragma once

#include "sandbox/gate/escort.h"
#include "sandbox/gate/exec.h"
#include "sandbox/gate/gate.h"
#include "sandbox/gate/last_denial.h"
#include "sandbox/gate/notifications.h"

typedef enum {
    KM_TICKET_NEW,
    KM_TICKET_ASKING,   /* the proxy has its report */
    KM_TICKET_ADMITTED, /* an exec that is allowed, while another thread of its process is escorted */
    KM_TICKET_ESCORTED,
    KM_TICKET_DONE, /* it is freed once nobody is traced for it */
} km_ticket_stage;

/* One call, from its notification until nothing more is owed to it. */
typedef struct km_ticket {
    km_gate *gate;
    struct seccomp_notif call;
    km_ticket_stage stage;
    km_exec *exec;  /* NULL for another call */
    char *approval; /* its id, while the exec is held */
    km_escort escort;
    struct km_ticket *prev, *next;
} km_ticket;

struct km_gate {
    km_duty duty;
    km_supervisor *supervisor;
    int notifications; /* the sandbox's */
    int children;      /* a signalfd */
    bool is_gated;
    km_catalogue catalogue;
    km_ticket *waiting, *active;
    km_ticket *held; /* the proxy bounds these */
    km_deadline next_look;
    size_t waiting_count, active_count;
    bool has_admitted; /* until then, an exec is that of the command itself */
    km_last_denial last_denial;
    km_strings probes; /* those that are on record */
};

/* gate_exec.c */
void km_gate_begin_exec(km_ticket *ticket);
/* For an admitted one. It stays so if it has to wait. */
void km_gate_escort_exec(km_ticket *ticket);
/* For any ticket, after SIGCHLD. */
void km_gate_follow_exec(km_ticket *ticket);
/* gate_held.c. The first is for an active ticket, and the second makes it one again. */
void km_gate_hold(km_ticket *ticket, const char *approval);
void km_gate_unhold(km_ticket *ticket);
/* Withdraws those whose callers have died or been asked to end. */
void km_gate_look_at_held(km_gate *gate);
/* gate_calls.c */
void km_gate_begin_refusal(km_ticket *ticket);
void km_gate_begin_failure(km_ticket *ticket);

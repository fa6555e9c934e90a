/* `isolation: gvisor`: the usual sandbox, in which runsc runs the command on a kernel of its own.
 *
 *     init ── deputy ── runsc ─┬─ gofer, which serves the view
 *               │              └─ gVisor's kernel: guest init ── command
 *               └──────────────── the line ────────┘
 */
#pragma once

#include "sandbox/supervisor.h"

static inline bool km_uses_gvisor(const km_plan *plan) {
    return plan->isolation == KM_ISOLATION_GVISOR;
}

/* These do nothing for a sandbox that has another isolation. */

/* Fails if the cap would count something else there. */
KM_RESULT km_gvisor_check_cap(const km_plan *plan, km_cap cap, km_error *err);
/* Once the view is laid out. Fails without runsc, or if a gate or a signal can't hold there. */
KM_RESULT km_gvisor_check(const km_sandbox *sandbox, km_error *err);
/* Has the command's own exec recorded, as the gate will see none. Call it after km_gate_open. */
KM_RESULT km_gvisor_record_command(const km_supervisor *supervisor, km_error *err);

/* Where there is no freezer, init keeps a suspended sandbox still. SIGSTOP alone would not: a process can
 * have a timer send it SIGCONT, and would then run while the launcher, being stopped, enforces no cap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sandbox/deadline.h"

typedef struct {
    bool is_on;
    km_deadline next_look;
    uint64_t fingerprint; /* of all processes and their processor time */
    int stirrings;
} km_standstill;

/* Both act on every process in the sandbox but init. */
void km_standstill_begin(km_standstill *standstill);
void km_standstill_end(km_standstill *standstill);
/* How long init may wait before it must look again; -1 for ever. */
int km_standstill_timeout_ms(const km_standstill *standstill);
/* Stops whatever has woken. False once that has been going on for too long. */
bool km_standstill_holds(km_standstill *standstill);

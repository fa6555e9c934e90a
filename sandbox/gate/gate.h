/* Answers the calls that a sandbox's filter holds: it has each exec decided, and each refusal recorded. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct km_gate km_gate;

/* Sets `*out` after a failure too. */
KM_RESULT km_gate_open(km_supervisor *supervisor, km_gate **out, km_error *err);
/* Call it after the sandbox was killed, and before waiting for its end. Also for NULL. */
void km_gate_close(km_gate *gate);

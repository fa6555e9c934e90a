/* Process 1 on gVisor's kernel: it starts the command, reaps orphans and passes signals on. */
#pragma once

/* The argument with which runsc executes keymoat. */
#define KM_GUEST_ARGUMENT "--gvisor-guest"

_Noreturn void km_guest_run(void);

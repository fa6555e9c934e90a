/* The launcher while the command runs: it passes on signals, hears init and the proxy, and serves ports. */
#pragma once

#include "sandbox/proxy_link.h"
#include "sandbox/publish/publisher.h"

typedef struct {
    int status;        /* of `run` */
    const char *cause; /* as `finish` names it */
} km_outcome;

#define KM_OUTCOME_FAILURE(exit_status) ((km_outcome){exit_status, "failure"})

/* From now on, and across exec, signals wait for the command instead of ending the launcher. */
void km_supervisor_hold_signals(void);
/* Starts the command, and returns when it has ended or must be ended. On failure `*outcome` changes only
 * if the command could not be executed. */
KM_RESULT km_supervise(int channel, km_proxy_link *proxy, km_publisher *publisher, km_outcome *outcome,
                       km_error *err);

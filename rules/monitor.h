/* What a run is watched for, and what is done when it passes a threshold. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    KM_SIGNAL_DENIED_REQUESTS,
    KM_SIGNAL_DENIED_COMMANDS,
    KM_SIGNAL_DENIED_SYSCALLS,
    KM_SIGNAL_FAILED_COMMANDS,
    KM_SIGNAL_TRIPWIRE,
    KM_SIGNAL_UPLOAD,    /* bytes */
    KM_SIGNAL_CPU,       /* thousandths of a processor, averaged over the window */
    KM_SIGNAL_MEMORY,    /* bytes in use */
    KM_SIGNAL_PROCESSES, /* alive */
    KM_SIGNAL_DISK,      /* bytes */
    KM_SIGNAL_COUNT
} km_signal;

typedef enum { KM_ACTION_ALERT, KM_ACTION_FREEZE, KM_ACTION_KILL } km_action;

typedef struct {
    bool is_set;
    bool is_named; /* by the policy, rather than a default */
    uint64_t over;
    uint64_t within_ms; /* 0 is the whole run for what is counted, and the moment for what is measured */
    km_action action;
} km_threshold;

/* As a policy and the log spell them. */
const char *km_signal_name(km_signal signal);
const char *km_action_name(km_action action);

/* What a run is watched for, and what is done when it passes a threshold. */
#pragma once

#include "rules/amount.h"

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
    km_action action;
    uint64_t over;
    uint64_t within_ms; /* 0 is the whole run for what is counted, and the moment for what is measured */
} km_threshold;

/* They only alert, and ordinary work trips none. */
extern const km_threshold km_default_thresholds[KM_SIGNAL_COUNT];

/* What its `over` is an amount of. */
km_amount_kind km_signal_kind(km_signal signal);
/* As a policy and the log spell them. */
const char *km_signal_name(km_signal signal);
const char *km_action_name(km_action action);

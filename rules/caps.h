/* How much one run may use. */
#pragma once

#include "rules/amount.h"

/* The launcher enforces those up to `disk`, and the proxy the rest. */
typedef enum {
    KM_CAP_WALL,      /* milliseconds */
    KM_CAP_CPU_TIME,  /* milliseconds */
    KM_CAP_CPUS,      /* thousandths of a processor */
    KM_CAP_MEMORY,    /* bytes, swap included */
    KM_CAP_PROCESSES, /* threads included */
    KM_CAP_DISK,      /* bytes */
    KM_CAP_REQUESTS,
    KM_CAP_UPLOAD, /* bytes */
    KM_CAP_LOG,    /* bytes a day */
    KM_CAP_COUNT
} km_cap;

/* All zeroes names none. */
typedef struct {
    bool is_named[KM_CAP_COUNT];
    uint64_t values[KM_CAP_COUNT];
    bool is_best_effort;
} km_caps;

/* As a policy spells it. */
const char *km_cap_name(km_cap cap);
/* An amount in the cap's unit, as a policy would give it: "90s", "1.5", "512M". */
km_amount_text km_cap_format(km_cap cap, uint64_t amount);
KM_RESULT km_cap_parse(km_cap cap, km_slice text, uint64_t *out, km_error *err);

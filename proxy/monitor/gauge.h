/* Follows one signal, and says when it passes its threshold. Times count from the run's start. */
#pragma once

#include "proxy/monitor/window.h"
#include "rules/monitor.h"

typedef struct {
    km_threshold threshold;
    uint64_t seen; /* the figure that was last held against the threshold */
    bool has_fired;
    uint64_t fired_ms;
    km_window amounts;

    bool is_above; /* of a level */
    uint64_t above_since_ms;

    km_window elapsed; /* of a rate: the time that `amounts` took */
    uint64_t last_total, last_ms;
} km_gauge;

km_gauge km_gauge_for(const km_threshold *threshold);

/* Each returns true if the action is due now. A gauge is fed by only one of them. */

/* Events or bytes, summed over the window. It fires at most once in a window. */
bool km_gauge_count(km_gauge *gauge, uint64_t now_ms, uint64_t amount);
/* A level, which must stay above for the whole window. It fires again only after it has fallen back. */
bool km_gauge_level(km_gauge *gauge, uint64_t now_ms, uint64_t level);
/* A running total of milliseconds, as thousandths of the time that passed in the window, or in at least a
 * second. It fires again only after it has fallen back. */
bool km_gauge_rate(km_gauge *gauge, uint64_t now_ms, uint64_t total);

#include "proxy/monitor/gauge.h"

#include "base/macros.h"

enum { SHORTEST_AVERAGE_MS = 1000, THOUSAND = 1000 };

km_gauge km_gauge_for(const km_threshold *threshold) {
    return (km_gauge){.threshold = *threshold, .amounts.span_ms = threshold->within_ms};
}

static bool is_over(const km_gauge *gauge) {
    return gauge->threshold.is_set && gauge->seen > gauge->threshold.over;
}

static bool fire_if(km_gauge *gauge, bool is_due, uint64_t now_ms) {
    if (!is_due || gauge->has_fired)
        return false;
    gauge->has_fired = true;
    gauge->fired_ms = now_ms;
    return true;
}

bool km_gauge_count(km_gauge *gauge, uint64_t now_ms, uint64_t amount) {
    uint64_t within_ms = gauge->threshold.within_ms;
    gauge->seen = km_window_add(&gauge->amounts, now_ms, amount);
    if (within_ms > 0 && now_ms - gauge->fired_ms >= within_ms)
        gauge->has_fired = false;
    return fire_if(gauge, is_over(gauge), now_ms);
}

bool km_gauge_level(km_gauge *gauge, uint64_t now_ms, uint64_t level) {
    gauge->seen = level;
    if (!gauge->is_above)
        gauge->above_since_ms = now_ms;
    gauge->is_above = is_over(gauge);
    gauge->has_fired = gauge->has_fired && gauge->is_above;
    return fire_if(gauge, gauge->is_above && now_ms - gauge->above_since_ms >= gauge->threshold.within_ms,
                   now_ms);
}

/* The oldest sample reaches back before the window, so the time that the samples cover is summed too. */
bool km_gauge_rate(km_gauge *gauge, uint64_t now_ms, uint64_t total) {
    uint64_t span_ms = KM_MAX(gauge->threshold.within_ms, SHORTEST_AVERAGE_MS);
    gauge->amounts.span_ms = gauge->elapsed.span_ms = span_ms;
    total = KM_MAX(total, gauge->last_total);
    uint64_t used = km_window_add(&gauge->amounts, now_ms, total - gauge->last_total);
    uint64_t elapsed_ms = km_window_add(&gauge->elapsed, now_ms, now_ms - gauge->last_ms);
    gauge->last_total = total;
    gauge->last_ms = now_ms;
    gauge->seen = KM_MIN(used, UINT64_MAX / THOUSAND) * THOUSAND / KM_MAX(elapsed_ms, span_ms);
    gauge->has_fired = gauge->has_fired && is_over(gauge);
    return fire_if(gauge, is_over(gauge), now_ms);
}

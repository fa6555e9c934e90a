#include "proxy/metrics/meters.h"

#include <stdlib.h>

#include "base/memory.h"

const uint64_t km_latency_bounds_ms[KM_LATENCY_BOUNDS] = {5,    10,   25,   50,    100,   250,   500,
                                                          1000, 2500, 5000, 10000, 30000, 60000, 300000};

const char *km_decision_kind_name(size_t index) {
    static const char *const names[KM_DECISION_KINDS] = {"request", "connect", "dns",      "exec",
                                                         "syscall", "fetch",   "approval", "control",
                                                         "judge",   "return",  "other"};
    return names[index];
}

const char *km_alert_signal_name(size_t index) {
    static const char *const others[KM_ALERT_SIGNALS - KM_SIGNAL_COUNT] = {"files", "scrubbed", "thaw",
                                                                           "link",  "judge",    "other"};
    return index < KM_SIGNAL_COUNT ? km_signal_name((km_signal)index) : others[index - KM_SIGNAL_COUNT];
}

static size_t index_of(const char *name, const char *(*name_at)(size_t), size_t count) {
    size_t index = 0;
    while (index + 1 < count && strcmp(name, name_at(index)) != 0)
        index++;
    return index;
}

km_task_meters *km_meters_of(km_meters *meters, const char *task) {
    km_task_meters *found = NULL;
    HASH_FIND_STR(meters->tasks, task, found);
    if (found != NULL)
        return found;
    found = KM_NEW(km_task_meters);
    found->task = km_strdup(task);
    HASH_ADD_KEYPTR(hh, meters->tasks, found->task, strlen(found->task), found);
    return found;
}

static void add_counts(km_counts *sum, const km_counts *part) {
    typedef union {
        km_counts named;
        uint64_t each[sizeof(km_counts) / sizeof(uint64_t)];
    } counts;
    counts total = {*sum};
    const counts more = {*part};
    for (size_t i = 0; i < KM_COUNT(total.each); i++)
        total.each[i] += more.each[i];
    *sum = total.named;
}

void km_meters_add(km_meters *sum, const km_meters *part) {
    for (const km_task_meters *each = part->tasks; each != NULL; each = each->hh.next)
        add_counts(&km_meters_of(sum, each->task)->counts, &each->counts);
}

void km_meters_drop(km_meters *meters) {
    km_task_meters *each = meters->tasks;
    HASH_CLEAR(hh, meters->tasks);
    for (km_task_meters *next = NULL; each != NULL; each = next) {
        next = each->hh.next;
        free(each->task);
        free(each);
    }
}

void km_count_decision(km_counts *counts, const char *kind, const km_verdict *verdict) {
    counts->decisions[index_of(kind, km_decision_kind_name, KM_DECISION_KINDS)][verdict->decision]
                     [verdict->code]++;
}

void km_count_alert(km_counts *counts, const char *signal) {
    counts->alerts[index_of(signal, km_alert_signal_name, KM_ALERT_SIGNALS)]++;
}

/* A status above 599 is to be taken for a server's error (RFC 9110, section 15). */
void km_count_response(km_counts *counts, unsigned status, uint64_t ms) {
    size_t bucket = 0;
    while (bucket < KM_LATENCY_BOUNDS && ms > km_latency_bounds_ms[bucket])
        bucket++;
    counts->responses[KM_MIN(status / 100, KM_STATUS_CLASSES - 1U)]++;
    counts->latencies[bucket]++;
    counts->latency_ms += ms;
}

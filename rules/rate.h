/* A rule's `rate`, and the count of the recent requests that it is held against. */
#pragma once

#include "base/buffer.h"

typedef struct km_rate {
    uint64_t count, period_ms;
    /* Names the count. It stays the same over a reload that keeps what the rule covers, and the period. */
    km_slice key;
} km_rate;

/* Up to this rate each request is timed. Above it, neighbours share the time of the latest among them. */
enum { KM_RATE_EXACT_MAX = 1024 };

/* All zeroes is an empty one. The times that it is given must not go back. */
typedef struct {
    km_buffer batches; /* the oldest first */
    uint64_t total;
} km_recent;

/* Forgets what is a period old. Returns how long until one more request fits the rate: 0 if it does now. */
uint64_t km_recent_wait_ms(km_recent *recent, const km_rate *rate, uint64_t now_ms);
void km_recent_add(km_recent *recent, const km_rate *rate, uint64_t now_ms);
/* Takes back a request that was added then, unless it has been forgotten. */
void km_recent_remove(km_recent *recent, uint64_t added_ms);
/* Is all that it has a period old? */
bool km_recent_is_stale(const km_recent *recent, uint64_t period_ms, uint64_t now_ms);
void km_recent_drop(km_recent *recent);

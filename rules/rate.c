#include "rules/rate.h"

typedef struct {
    uint64_t first_ms, last_ms, count;
} batch;

static size_t batch_count(const km_recent *recent) {
    return km_buffer_len(&recent->batches) / sizeof(batch);
}

static batch *batch_at(const km_recent *recent, size_t index) {
    return (batch *)(void *)(recent->batches.data + recent->batches.start) + index;
}

uint64_t km_recent_wait_ms(km_recent *recent, const km_rate *rate, uint64_t now_ms) {
    while (batch_count(recent) > 0 && now_ms - batch_at(recent, 0)->last_ms >= rate->period_ms) {
        recent->total -= batch_at(recent, 0)->count;
        km_buffer_consume(&recent->batches, sizeof(batch));
    }
    /* After a reload has lowered the rate, several batches may have to go. */
    size_t going = 0;
    for (uint64_t left = recent->total; left >= rate->count; going++)
        left -= batch_at(recent, going)->count;
    return going > 0 ? batch_at(recent, going - 1)->last_ms + rate->period_ms - now_ms : 0;
}

void km_recent_add(km_recent *recent, const km_rate *rate, uint64_t now_ms) {
    uint64_t batch_size = (rate->count - 1) / KM_RATE_EXACT_MAX + 1;
    size_t count = batch_count(recent);
    batch *last = count > 0 ? batch_at(recent, count - 1) : NULL;
    if (last != NULL && (last->count < batch_size || last->last_ms == now_ms)) {
        last->last_ms = now_ms;
        last->count++;
    } else {
        km_buffer_add(&recent->batches, (km_slice){(const char *)&(batch){now_ms, now_ms, 1}, sizeof(batch)});
    }
    recent->total++;
}

void km_recent_remove(km_recent *recent, uint64_t added_ms) {
    size_t count = batch_count(recent);
    size_t after = count;
    while (after > 0 && batch_at(recent, after - 1)->first_ms > added_ms)
        after--;
    if (after == 0)
        return;
    batch *found = batch_at(recent, after - 1);
    recent->total--;
    if (--found->count > 0)
        return;
    memmove(found, found + 1, (count - after) * sizeof(batch));
    km_buffer_truncate(&recent->batches, (count - 1) * sizeof(batch));
}

bool km_recent_is_stale(const km_recent *recent, uint64_t period_ms, uint64_t now_ms) {
    size_t count = batch_count(recent);
    return count == 0 || now_ms - batch_at(recent, count - 1)->last_ms >= period_ms;
}

void km_recent_drop(km_recent *recent) {
    km_buffer_drop(&recent->batches);
    recent->total = 0;
}

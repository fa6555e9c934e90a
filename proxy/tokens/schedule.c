#include "proxy/tokens/schedule.h"

#include "base/macros.h"

enum {
    RENEW_AHEAD_MS = 60000,
    TRANSIT_MS = 5000, /* a token must still be valid when its request arrives */
    FIRST_RETRY_MS = 1000,
    LONGEST_RETRY_MS = 60000,
    FIRST_HEED_MS = 5000,
    LONGEST_PAUSE_MS = 300000,
};

static uint64_t doubled(uint64_t first_ms, unsigned times, uint64_t most_ms) {
    return KM_MIN(first_ms << KM_MIN(times, 16U), most_ms);
}

bool km_schedule_has_token(const km_schedule *schedule, uint64_t now_ms) {
    return now_ms < schedule->expiry_ms;
}

km_token_advice km_schedule_advise(const km_schedule *schedule, uint64_t now_ms) {
    bool has_token = km_schedule_has_token(schedule, now_ms);
    if (now_ms < schedule->retry_ms)
        return has_token ? KM_TOKEN_USE : KM_TOKEN_NONE;
    if (!has_token || (schedule->is_rejected && now_ms >= schedule->heed_ms))
        return KM_TOKEN_RENEW_FIRST;
    return now_ms < schedule->renew_ms ? KM_TOKEN_USE : KM_TOKEN_USE_AND_RENEW;
}

void km_schedule_got(km_schedule *schedule, uint64_t asked_ms, uint64_t lifetime_ms, uint64_t now_ms) {
    bool was_short_lived =
        schedule->is_rejected && now_ms - schedule->got_ms < 2 * (uint64_t)LONGEST_PAUSE_MS;
    unsigned rejections = was_short_lived ? schedule->rejections + 1 : 0;
    uint64_t end_ms = asked_ms + lifetime_ms;
    *schedule = (km_schedule){
        .got_ms = now_ms,
        .renew_ms = end_ms - KM_MIN(lifetime_ms / 2, (uint64_t)RENEW_AHEAD_MS),
        .expiry_ms = end_ms - KM_MIN(lifetime_ms / 10, (uint64_t)TRANSIT_MS),
        .rejections = rejections,
        .heed_ms = rejections > 0 ? now_ms + doubled(FIRST_HEED_MS, rejections - 1, LONGEST_PAUSE_MS) : 0,
    };
}

void km_schedule_failed(km_schedule *schedule, uint64_t retry_after_ms, uint64_t now_ms) {
    uint64_t own_ms = doubled(FIRST_RETRY_MS, schedule->failures++, LONGEST_RETRY_MS);
    schedule->retry_ms = now_ms + KM_MAX(own_ms, KM_MIN(retry_after_ms, (uint64_t)LONGEST_PAUSE_MS));
}

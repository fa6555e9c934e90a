/* When a minted token is used and when it is renewed, as pure functions of the time. Whatever the sandbox
 * asks and the API answers, renewals stay far apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes has no token yet. */
typedef struct {
    uint64_t got_ms, renew_ms, expiry_ms;
    bool is_rejected;
    unsigned failures, rejections; /* in a row */
    uint64_t retry_ms;             /* after a failure */
    uint64_t heed_ms;              /* a rejection brings no renewal before this */
} km_schedule;

typedef enum {
    KM_TOKEN_USE,
    KM_TOKEN_USE_AND_RENEW,
    KM_TOKEN_RENEW_FIRST,
    KM_TOKEN_NONE, /* there is none, and it is too early to try again */
} km_token_advice;

km_token_advice km_schedule_advise(const km_schedule *schedule, uint64_t now_ms);
bool km_schedule_has_token(const km_schedule *schedule, uint64_t now_ms);

/* The token's life is counted from when it was asked for. */
void km_schedule_got(km_schedule *schedule, uint64_t asked_ms, uint64_t lifetime_ms, uint64_t now_ms);
/* `retry_after_ms` is what the endpoint asked for, or 0. */
void km_schedule_failed(km_schedule *schedule, uint64_t retry_after_ms, uint64_t now_ms);

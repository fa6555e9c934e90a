/* Times of day as the log spells them, and as a person may. All are in milliseconds since 1970, in UTC. */
#pragma once

#include "base/slice.h"

enum { KM_DAY_MS = 24 * 60 * 60 * 1000 };

typedef struct {
    char date[16];  /* 2026-12-25 */
    char clock[16]; /* 09:30:01 */
    unsigned ms;
} km_instant_text;

/* 2026-12-25T09:30:01.250Z. A space may stand for the T, and an offset such as +02:00 for the Z. The zone,
 * the fraction, the seconds or the whole time may be left out. */
bool km_instant_parse(km_slice text, uint64_t *out);
km_instant_text km_instant_format(uint64_t unix_ms);

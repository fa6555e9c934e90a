/* Times, sizes and counts, as a policy spells them. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

typedef enum {
    KM_AMOUNT_COUNT,
    KM_AMOUNT_TIME,      /* in milliseconds */
    KM_AMOUNT_SIZE,      /* in bytes */
    KM_AMOUNT_PROCESSORS /* in thousandths */
} km_amount_kind;

typedef struct {
    char text[32];
} km_amount_text;

/* "90s", "1.5", "512M". */
km_amount_text km_amount_format(km_amount_kind kind, uint64_t amount);
/* To the nearest second, in its two largest units: "4m58s". */
km_amount_text km_time_roughly(uint64_t ms);
/* `key` names the value in errors. The result is below 2^53, and 0 only if the text says so. */
KM_RESULT km_amount_parse(km_amount_kind kind, const char *key, km_slice text, uint64_t *out, km_error *err);
/* What a right one looks like, as in "a size such as 512M". */
const char *km_amount_example(km_amount_kind kind);

/* The end of a wait that may take several calls. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

typedef struct {
    int64_t ms;
} km_deadline;

static inline km_deadline km_deadline_after(int64_t ms) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (km_deadline){(int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000 + ms};
}

/* 0 once it has passed. */
static inline int km_deadline_left_ms(km_deadline deadline) {
    int64_t left = deadline.ms - km_deadline_after(0).ms;
    return left > INT_MAX ? INT_MAX : left > 0 ? (int)left : 0;
}

/* A sum over the recent past, in fixed memory. */
#pragma once

#include <stdint.h>

enum { KM_WINDOW_SLOTS = 64 };

/* Starts as all zeroes but `span_ms`. Nothing leaves it early, and nothing more than two slots late. */
typedef struct {
    uint64_t span_ms; /* 0 keeps everything */
    uint64_t newest;  /* the number of the slot that was added to last */
    uint64_t slots[KM_WINDOW_SLOTS + 1];
    uint64_t sum;
} km_window;

/* Returns the sum, with `amount`. Time must not go back. */
uint64_t km_window_add(km_window *window, uint64_t now_ms, uint64_t amount);

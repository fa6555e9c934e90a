/* One of the things that the launcher attends to while the command runs. None of them may block. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#include "sandbox/deadline.h"

/* What one turn waits for. */
typedef struct {
    struct pollfd *watched;
    size_t count, capacity;
    int timeout_ms; /* -1 for none */
} km_wait;

/* poll passes over a descriptor of -1, so a duty's entries can keep their places. */
void km_wait_for(km_wait *wait, int fd, short events);
void km_wait_until(km_wait *wait, km_deadline deadline);

/* Both are called in every turn. `polled` has the entries that `watch` added, in order. */
typedef struct km_duty {
    void (*watch)(struct km_duty *duty, km_wait *wait);
    void (*advance)(struct km_duty *duty, const struct pollfd *polled);
    struct km_duty *next;
    size_t first_entry;
} km_duty;

/* Waits once for a list of duties and advances each. False, with errno set, if it can't wait. */
bool km_duties_take_turn(km_duty *duties, km_wait *wait);

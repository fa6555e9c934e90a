#include "sandbox/duty.h"

#include <errno.h>

#include "base/memory.h"

void km_wait_for(km_wait *wait, int fd, short events) {
    if (wait->count == wait->capacity) {
        wait->capacity = 2 * wait->capacity + 16;
        wait->watched = km_resize(wait->watched, wait->capacity, sizeof *wait->watched);
    }
    wait->watched[wait->count++] = (struct pollfd){.fd = fd, .events = events};
}

void km_wait_until(km_wait *wait, km_deadline deadline) {
    int left_ms = km_deadline_left_ms(deadline);
    if (wait->timeout_ms < 0 || left_ms < wait->timeout_ms)
        wait->timeout_ms = left_ms;
}

bool km_duties_take_turn(km_duty *duties, km_wait *wait) {
    wait->count = 0;
    wait->timeout_ms = -1;
    for (km_duty *duty = duties; duty != NULL; duty = duty->next) {
        duty->first_entry = wait->count;
        duty->watch(duty, wait);
    }
    if (poll(wait->watched, wait->count, wait->timeout_ms) < 0 && errno != EINTR)
        return false;
    for (km_duty *duty = duties; duty != NULL; duty = duty->next)
        duty->advance(duty, wait->watched + duty->first_entry);
    return true;
}

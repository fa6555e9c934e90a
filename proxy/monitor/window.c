#include "proxy/monitor/window.h"

#include <stddef.h>

#include "base/macros.h"

static uint64_t *slot(km_window *window, uint64_t number) {
    return &window->slots[number % KM_COUNT(window->slots)];
}

static void slide(km_window *window, uint64_t now_ms) {
    uint64_t slot_ms = (window->span_ms - 1) / KM_WINDOW_SLOTS + 1;
    uint64_t kept = (window->span_ms - 1) / slot_ms + 2;
    uint64_t current = now_ms / slot_ms;
    for (uint64_t step = 1; step <= KM_MIN(current - window->newest, kept); step++) {
        if (window->newest + step < kept)
            continue;
        uint64_t *expired = slot(window, window->newest + step - kept);
        window->sum -= *expired;
        *expired = 0;
    }
    window->newest = current;
}

uint64_t km_window_add(km_window *window, uint64_t now_ms, uint64_t amount) {
    if (window->span_ms > 0)
        slide(window, now_ms);
    amount = KM_MIN(amount, UINT64_MAX - window->sum);
    *slot(window, window->newest) += amount;
    return window->sum += amount;
}

#include "rules/caps.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    uint64_t size;
    const char *suffix;
} unit;

/* Largest first; each list ends with the unit of size 1. */
static const unit times[] = {{86400000, "d"}, {3600000, "h"}, {60000, "m"}, {1000, "s"}, {1, "ms"}};
static const unit sizes[] = {{1ULL << 40, "T"}, {1 << 30, "G"}, {1 << 20, "M"}, {1 << 10, "K"}, {1, ""}};
static const unit counts[] = {{1, ""}};

static const struct {
    const char *name;
    const unit *units;
} kinds[KM_CAP_COUNT] = {
    [KM_CAP_WALL] = {"wall", times},
    [KM_CAP_CPU_TIME] = {"cpu_time", times},
    [KM_CAP_CPUS] = {"cpus", counts},
    [KM_CAP_MEMORY] = {"memory", sizes},
    [KM_CAP_PROCESSES] = {"processes", counts},
    [KM_CAP_DISK] = {"disk", sizes},
    [KM_CAP_REQUESTS] = {"requests", counts},
    [KM_CAP_UPLOAD] = {"upload", sizes},
    [KM_CAP_LOG] = {"log", sizes},
};

const char *km_cap_name(km_cap cap) {
    return kinds[cap].name;
}

km_amount_text km_cap_format(km_cap cap, uint64_t amount) {
    km_amount_text out;
    const unit *fit = kinds[cap].units;
    while (fit->size > 1 && (amount < fit->size || amount % fit->size != 0))
        fit++;
    if (cap == KM_CAP_CPUS)
        snprintf(out.text, sizeof out.text, "%g", (double)amount / 1000);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", amount / fit->size, fit->suffix);
    return out;
}

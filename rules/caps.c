#include "rules/caps.h"

/* The least are what the kernel can enforce, or what a value without its unit falls short of. */
static const struct {
    const char *name;
    km_amount_kind kind;
    uint64_t least;
} caps[KM_CAP_COUNT] = {
    [KM_CAP_WALL] = {"wall", KM_AMOUNT_TIME, 1},
    [KM_CAP_CPU_TIME] = {"cpu_time", KM_AMOUNT_TIME, 1},
    [KM_CAP_CPUS] = {"cpus", KM_AMOUNT_PROCESSORS, 10},
    [KM_CAP_MEMORY] = {"memory", KM_AMOUNT_SIZE, KM_MIB(1)},
    [KM_CAP_PROCESSES] = {"processes", KM_AMOUNT_COUNT, 1},
    [KM_CAP_DISK] = {"disk", KM_AMOUNT_SIZE, KM_KIB(4)},
    [KM_CAP_REQUESTS] = {"requests", KM_AMOUNT_COUNT, 1},
    [KM_CAP_UPLOAD] = {"upload", KM_AMOUNT_SIZE, 1},
    [KM_CAP_LOG] = {"log", KM_AMOUNT_SIZE, 1},
};

const char *km_cap_name(km_cap cap) {
    return caps[cap].name;
}

km_amount_text km_cap_format(km_cap cap, uint64_t amount) {
    return km_amount_format(caps[cap].kind, amount);
}

KM_RESULT km_cap_parse(km_cap cap, km_slice text, uint64_t *out, km_error *err) {
    const char *name = caps[cap].name;
    const char *example = km_amount_example(caps[cap].kind);
    KM_TRY(km_amount_parse(caps[cap].kind, name, text, out, err));
    if (*out == 0)
        return km_fail(err, KM_E_POLICY, "'%s' can't be zero; give %s, or leave it out", name, example);
    if (*out < caps[cap].least)
        return km_fail(err, KM_E_POLICY, "'%s' must be at least %s; give %s", name,
                       km_cap_format(cap, caps[cap].least).text, example);
    return KM_OK;
}

#include "sandbox/caps/growth.h"

#include "base/memory.h"

enum { PARTIAL_FOR_GOOD = 3 };

void km_growth_accept(km_growth *growth, km_census census, uint64_t used_before, uint64_t used_after) {
    uint64_t seen = km_excess(census.bytes, growth->first_bytes);
    if (!census.is_partial) {
        growth->charged = growth->suspected = growth->sure = seen;
        /* Space that was freed just before the census must not be there for the taking afterwards. */
        growth->used_if_sure = KM_MIN(used_before, used_after);
        growth->partial_in_a_row = 0;
        return;
    }
    growth->suspected = KM_MAX(seen, km_excess(growth->sure + used_after, growth->used_if_sure));
    /* Going out of view must not take back what was seen before. */
    uint64_t still_charged = KM_MIN(growth->charged, growth->suspected);
    growth->charged =
        ++growth->partial_in_a_row >= PARTIAL_FOR_GOOD ? growth->suspected : KM_MAX(seen, still_charged);
}

void km_growth_accept_last(km_growth *growth, km_census census, uint64_t used) {
    km_growth_accept(growth, census, used, used);
    growth->charged = growth->suspected;
}

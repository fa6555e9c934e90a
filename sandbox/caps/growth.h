/* What a series of censuses says that a sandbox has added.
 *
 * For what a census could not see, the growth of the whole file system stands in. That includes everybody's
 * writes, and honest programs are out of view for a moment, as when they pass a descriptor. So it is charged
 * only when several censuses in a row were partial. */
#pragma once

#include "sandbox/caps/census.h"

typedef struct {
    uint64_t charged;
    uint64_t suspected; /* with the stand-in, so never less */

    uint64_t first_bytes;
    uint64_t sure, used_if_sure; /* as of the last census that saw everything */
    uint64_t partial_in_a_row;
} km_growth;

/* `used_before` and `used_after` say how full the file systems were when the census began and ended. */
void km_growth_accept(km_growth *growth, km_census census, uint64_t used_before, uint64_t used_after);
/* With no process left, what is out of view stays so. */
void km_growth_accept_last(km_growth *growth, km_census census, uint64_t used);

static inline uint64_t km_excess(uint64_t amount, uint64_t over) {
    return amount > over ? amount - over : 0;
}

/* Decides and answers one of the sandbox's DNS queries, asking nobody. */
#pragma once

#include "proxy/run.h"

/* Which one is sent depends on whether the query's record was written. */
typedef struct {
    km_buffer recorded, unrecorded;
} km_lookup_answers;

/* Commits a record with `receipt`. False, with no record, if the packet is no query. */
bool km_lookup_answer(km_run *run, km_slice packet, km_receipt *receipt, km_lookup_answers *out);
km_slice km_lookup_choose(km_run *run, const km_receipt *receipt, const km_lookup_answers *answers);
void km_lookup_answers_drop(km_lookup_answers *answers);

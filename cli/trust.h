/* --key and --allow-partial, for the commands that verify a log. */
#pragma once

#include "audit/verify.h"
#include "cli/arguments.h"

typedef struct {
    km_log_key *keys;
    size_t count;
} km_trust;

/* The verifier borrows from `out`, which is to be dropped even after a failure. */
KM_RESULT km_trust_apply(const km_arguments *arguments, km_verifier *verifier, km_trust *out, km_error *err);
void km_trust_drop(km_trust *trust);

/* Lets a launcher that is root look at files with only the sandbox's rights, so that it finds what the
 * sandbox would, and tells it nothing more. For an ordinary user these do nothing. */
#pragma once

#include "sandbox/identity.h"

typedef struct {
    bool are_changed;
    int death_signal;
} km_file_ids;

/* Call it once before the others. */
KM_RESULT km_file_ids_prepare(const km_identity *identity, km_error *err);
km_file_ids km_file_ids_assume(const km_identity *identity);
/* For KM_AUTO. */
void km_file_ids_restore(km_file_ids *ids);

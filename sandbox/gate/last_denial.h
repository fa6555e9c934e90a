/* A search of PATH goes on after EACCES, and may come upon the denied file again under another folder's name.
 * That is one attempt, which should make one record, and ask a person once. Any other exec is a new one. */
#pragma once

#include "sandbox/deadline.h"
#include "sandbox/gate/exec.h"

/* All zeroes is none. */
typedef struct {
    km_exec *exec;
    km_strings names; /* that the search has tried; one that comes again begins another */
    km_deadline search_end;
} km_last_denial;

/* Takes the exec over. */
void km_last_denial_set(km_last_denial *last, km_exec *exec);
/* Is this exec the same search going on? */
bool km_last_denial_covers(km_last_denial *last, const km_exec *exec);
void km_last_denial_drop(km_last_denial *last);

/* Checks that each run's records in a log are complete, in order and as they were written. */
#pragma once

#include <stdio.h>

#include "audit/reader.h"
#include "audit/signature.h"

/* Holds a little for each run, and nothing for each record. */
typedef struct km_verifier km_verifier;

/* Findings go to `out` as they are made, one printable line each, starting with FILE:LINE. */
km_verifier *km_verifier_new(FILE *out);
void km_verifier_free(km_verifier *verifier);
/* These two before the first file. With keys, which it borrows, every run must be signed by them. */
void km_verifier_trust(km_verifier *verifier, const km_log_key *keys, size_t count);
/* Accepts runs that began before the first file. */
void km_verifier_allow_partial(km_verifier *verifier);
/* Runs carry on from the files before. Borrows `path` until the end. Fails only if it can't do the check. */
KM_RESULT km_verifier_read(km_verifier *verifier, int fd, const char *path, km_error *err);
/* The same for one entry, of whoever reads the file for ends of their own. */
KM_RESULT km_verifier_take(km_verifier *verifier, const char *path, const km_log_entry *entry, km_error *err);
/* Reports the runs that have not ended, writes the verdict, and returns whether the log is verified. */
bool km_verifier_finish(km_verifier *verifier, bool allows_open);

typedef struct {
    uint64_t records, faults, torn, lost;
    uint64_t open, partial; /* runs, counted at the finish, whether they were accepted or not */
    bool has_keys, has_seen_signature;
} km_verification;

/* What has been found so far. */
km_verification km_verifier_outcome(const km_verifier *verifier);

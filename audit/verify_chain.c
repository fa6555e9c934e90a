/* Checks that each record follows the one before it in its run. */
#include "audit/verify_state.h"

static km_checked_run *run_of(km_verifier *verifier, const km_checked_record *next) {
    km_checked_run *run = NULL;
    HASH_FIND(hh, verifier->runs, next->run.ptr, (unsigned)next->run.len, run);
    if (run == NULL) {
        run = KM_NEW(km_checked_run);
        run->id = km_slice_dup(next->run);
        run->last = km_digest_of_nothing();
        run->at = next->at;
        HASH_ADD_KEYPTR(hh, verifier->runs, run->id, (unsigned)next->run.len, run);
    }
    return run;
}

static bool follows(const km_checked_record *next, const km_digest *digest) {
    return km_slice_eq(next->prev, km_digest_slice(digest));
}

/* Reports a record that comes too late, and returns true. */
static bool is_stray(km_verifier *verifier, const km_checked_run *run, const km_checked_record *next) {
    if (km_slice_eq(km_digest_slice(&next->digest), km_digest_slice(&run->last)))
        KM_FAULT(verifier, next->at, run, "record %" PRIu64 " is a duplicate of %s:%" PRIu64, next->seq,
                 run->at.path, run->at.line);
    else if (run->has_ended)
        KM_FAULT(verifier, next->at, run,
                 "record %" PRIu64 " comes after the run's exit record at %s:%" PRIu64, next->seq,
                 run->at.path, run->at.line);
    else if (next->seq <= run->seq && !follows(next, &run->last))
        KM_FAULT(verifier, next->at, run,
                 "record %" PRIu64 " comes after record %" PRIu64 " at %s:%" PRIu64
                 ": one of them was moved, duplicated or inserted",
                 next->seq, run->seq, run->at.path, run->at.line);
    else
        return false;
    return true;
}

static void check_link(km_verifier *verifier, const km_checked_run *run, const km_checked_record *next) {
    uint64_t expected = run->seq + 1;
    bool is_linked = follows(next, &run->last);
    if (next->seq != expected && is_linked)
        KM_FAULT(verifier, next->at, run, "record %" PRIu64 " was edited: it is numbered %" PRIu64, expected,
                 next->seq);
    else if (next->seq != expected && run->seq == 0)
        KM_FAULT(verifier, next->at, run,
                 "all before record %" PRIu64
                 " is missing: removed, moved, or in an earlier file (--allow-partial accepts this)",
                 next->seq);
    else if (next->seq == expected + 1)
        KM_FAULT(verifier, next->at, run,
                 "record %" PRIu64 " is missing before this one: removed, damaged or moved", expected);
    else if (next->seq != expected)
        KM_FAULT(verifier, next->at, run,
                 "records %" PRIu64 " to %" PRIu64 " are missing before this one: removed, damaged or moved",
                 expected, next->seq - 1);
    else if (!is_linked && run->seq == 0)
        KM_FAULT(verifier, next->at, run, "record 1 was edited: its prev is not all zeros");
    else if (!is_linked)
        KM_FAULT(verifier, run->at, run,
                 "record %" PRIu64 " does not match the hash in the next, at %s:%" PRIu64
                 ": one of them was edited",
                 run->seq, next->at.path, next->at.line);
}

km_checked_run *km_verifier_link(km_verifier *verifier, const km_checked_record *next) {
    km_checked_run *run = run_of(verifier, next);
    verifier->records++;
    if (next->is_seal_broken)
        KM_FAULT(verifier, next->at, run,
                 "record %" PRIu64 " was edited: its seal is missing or does not match", next->seq);
    /* If the run goes on from a record that was reported as out of place, that one report is enough. */
    bool follows_stray = run->has_stray && !run->has_ended && follows(next, &run->stray);
    if (!follows_stray && is_stray(verifier, run, next)) {
        run->stray = next->digest;
        run->has_stray = true;
        return NULL;
    }
    if (run->seq == 0 && next->seq > 1 && verifier->allows_partial)
        run->is_partial = true;
    else if (!follows_stray)
        check_link(verifier, run, next);
    if (next->lost > 0)
        KM_NOTE(verifier, next->at, run, "%" PRIu64 " record%s before this one could not be written",
                next->lost, km_plural_s(next->lost));
    verifier->lost += next->lost;
    run->seq = follows(next, &run->last) ? run->seq + 1 : next->seq;
    run->last = next->digest;
    run->at = next->at;
    run->has_ended = next->is_exit;
    return run;
}

/* A signature covers its record, and through `prev` all that came before it in the run. */
#include "audit/format.h"
#include "audit/verify_state.h"

enum {
    SEAL_FIELD_LEN = sizeof KM_SEAL_START - 1 + sizeof(km_digest) + sizeof KM_RECORD_END - 1,
    SIGNATURE_START_LEN = sizeof KM_SIGNATURE_START - 1,
    SIGNATURE_FIELD_LEN = SIGNATURE_START_LEN + KM_SIGNATURE_DIGITS + 1,
};

static const km_log_key *find_key(const km_verifier *verifier, km_slice id) {
    for (size_t i = 0; i < verifier->key_count; i++)
        if (km_slice_eq(km_slice_of(verifier->keys[i].id), id))
            return &verifier->keys[i];
    return NULL;
}

/* Only the seal may follow the signature, so that nothing can be added to a signed record. */
static bool is_signed_by(const km_log_key *key, const km_checked_record *next) {
    if (next->is_seal_broken || next->bytes.len < SIGNATURE_FIELD_LEN + SEAL_FIELD_LEN)
        return false;
    size_t covered = next->bytes.len - SEAL_FIELD_LEN - SIGNATURE_FIELD_LEN;
    km_slice field = km_slice_take(km_slice_skip(next->bytes, covered), SIGNATURE_FIELD_LEN);
    km_slice hex = km_slice_take(km_slice_skip(field, SIGNATURE_START_LEN), KM_SIGNATURE_DIGITS);
    return km_slice_starts(field, KM_SLICE(KM_SIGNATURE_START)) && km_slice_ends(field, KM_SLICE("\"")) &&
           km_log_key_has_signed(key, km_slice_take(next->bytes, covered), hex);
}

/* The first finding of a run says all: no later signature could hold either. */
static void fault(km_verifier *verifier, km_checked_run *run, const km_checked_record *next,
                  const char *what) {
    if (!run->has_signature_fault)
        KM_FAULT(verifier, next->at, run, "record %" PRIu64 " %s", next->seq, what);
    run->has_signature_fault = true;
}

void km_verifier_check_signature(km_verifier *verifier, km_checked_run *run, const km_checked_record *next) {
    verifier->has_seen_signature |= next->signer.len > 0;
    run->unsigned_records++;
    if (verifier->key_count == 0 || (next->signer.len == 0 && !next->is_exit))
        return;
    const km_log_key *key = find_key(verifier, next->signer);
    if (next->signer.len == 0) {
        fault(verifier, run, next,
              "ends the run and is not signed: its signature was removed, or it had no key");
    } else if (key == NULL) {
        KM_AUTO(km_free_drop)
        char *what = km_format("is signed by a key that was not given: %.*s",
                               KM_SLICE_ARGS(km_slice_take(next->signer, KM_SIGNER_DIGITS)));
        fault(verifier, run, next, what);
    } else if (!is_signed_by(key, next)) {
        fault(verifier, run, next,
              "has a false signature: it, or a record since the last good one, was forged");
    } else {
        verifier->signatures++;
        run->has_signature = true;
        run->unsigned_records = 0;
    }
}

uint64_t km_verifier_close_signatures(km_verifier *verifier, const km_checked_run *run) {
    if (verifier->key_count == 0 || run->has_signature_fault || run->unsigned_records == 0)
        return 0;
    if (!run->has_signature && !run->is_partial) {
        KM_FAULT(verifier, run->at, run, "none of its records is signed: it was forged, or it had no key");
        return 0;
    }
    KM_NOTE(verifier, run->at, run, "no signature covers its last %" PRIu64 " record%s",
            run->unsigned_records, km_plural_s(run->unsigned_records));
    return run->unsigned_records;
}

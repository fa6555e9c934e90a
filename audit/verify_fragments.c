/* Tells a fragment that a full disk left, which its run's next record vouches for, from any other. */
#include "audit/verify_state.h"

static void report_unvouched(const km_verifier *verifier, km_place at) {
    KM_NOTE(verifier, at, NULL,
            "torn fragment of a record, as a crash leaves one (--allow-open accepts this)");
}

void km_verifier_add_fragment(km_verifier *verifier, km_place at, km_slice bytes) {
    km_fragment fragment = {.at = at};
    verifier->torn++;
    if (verifier->fragment_count < KM_COUNT(verifier->fragments) &&
        km_hasher_digest(&verifier->hasher, bytes, &fragment.digest))
        verifier->fragments[verifier->fragment_count++] = fragment;
    else
        report_unvouched(verifier, at);
}

static void vouch_for(km_verifier *verifier, const km_checked_run *run, km_slice digest) {
    km_fragment *end = verifier->fragments + verifier->fragment_count;
    for (km_fragment *each = verifier->fragments; each < end; each++) {
        if (!km_slice_eq(km_digest_slice(&each->digest), digest))
            continue;
        KM_NOTE(verifier, each->at, run,
                "fragment of a write that failed, as the run's next record confirms");
        memmove(each, each + 1, (size_t)(end - each - 1) * sizeof *each);
        verifier->fragment_count--;
        verifier->vouched++;
        return;
    }
}

void km_verifier_vouch(km_verifier *verifier, const km_checked_run *run, const json_t *torn) {
    for (size_t i = 0; i < json_array_size(torn); i++) {
        const json_t *digest = json_array_get(torn, i);
        vouch_for(verifier, run, (km_slice){json_string_value(digest), json_string_length(digest)});
    }
}

void km_verifier_close_fragments(km_verifier *verifier) {
    for (size_t i = 0; i < verifier->fragment_count; i++)
        report_unvouched(verifier, verifier->fragments[i].at);
    verifier->fragment_count = 0;
}

/* Words the verifier's findings and its verdict. */
#include "audit/verify_state.h"
#include "base/text.h"

void km_verifier_report(const km_verifier *verifier, km_place at, const km_checked_run *run, char *message) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_buffer_format(&line, "%s:%" PRIu64 ": ", at.path, at.line);
    if (run != NULL)
        km_buffer_format(&line, "run %s: ", run->id);
    km_buffer_add_text(&line, message);
    free(message);
    KM_AUTO(km_buffer_drop) km_buffer printable = {0};
    km_text_add_printable(&printable, km_buffer_slice(&line));
    fprintf(verifier->out, "%s\n", km_buffer_text(&printable));
}

static void add_count(km_buffer *out, const char *before, uint64_t count, const char *noun) {
    if (count > 0)
        km_buffer_format(out, "%s%" PRIu64 " %s%s", before, count, noun, km_plural_s(count));
}

typedef struct {
    uint64_t open, partial, unsigned_records;
} leftovers;

static leftovers close_runs(km_verifier *verifier, bool allows_open) {
    leftovers found = {0};
    for (const km_checked_run *run = verifier->runs; run != NULL; run = run->hh.next) {
        found.open += !run->has_ended;
        found.partial += run->is_partial;
        if (!run->has_ended && !allows_open)
            KM_NOTE(verifier, run->at, run,
                    "unfinished: it is still going, was killed, or its end was removed (--allow-open accepts "
                    "this)");
        found.unsigned_records += km_verifier_close_signatures(verifier, run);
    }
    return found;
}

static void write_verdict(const km_verifier *verifier, bool is_verified, leftovers left) {
    KM_AUTO(km_buffer_drop) km_buffer verdict = {0};
    km_buffer_add_text(&verdict, is_verified ? "verified: " : "not verified: ");
    if (verifier->records == 0)
        km_buffer_add_text(&verdict, "no records");
    add_count(&verdict, "", verifier->records, "record");
    add_count(&verdict, " in ", HASH_COUNT(verifier->runs), "run");
    add_count(&verdict, ", ", verifier->signatures, "good signature");
    add_count(&verdict, ", ", verifier->faults, "fault");
    add_count(&verdict, ", ", verifier->torn, "torn fragment");
    add_count(&verdict, ", ", left.partial, "partial run");
    add_count(&verdict, ", ", left.open, "unfinished run");
    add_count(&verdict, ", ", left.unsigned_records, "unsigned record");
    add_count(&verdict, ", ", verifier->lost, "lost record");
    if (!is_verified && verifier->records > 0 && verifier->faults == 0)
        km_buffer_add_text(&verdict, "; no chain is broken");
    if (verifier->has_seen_signature && verifier->key_count == 0)
        km_buffer_add_text(&verdict, "; signatures were not checked (--key does that)");
    fprintf(verifier->out, "%s\n", km_buffer_text(&verdict));
}

/* A fragment that no record vouches for is a kind of open end: a crash leaves one, and so does cutting a
 * file. */
bool km_verifier_finish(km_verifier *verifier, bool allows_open) {
    km_verifier_close_fragments(verifier);
    leftovers left = close_runs(verifier, allows_open);
    if (verifier->key_count > 0 && verifier->signatures == 0 && verifier->faults == 0 &&
        verifier->runs != NULL)
        KM_FAULT(verifier, verifier->runs->at, NULL,
                 "nothing here is signed, so the key proves nothing; give the files before and after it too");
    verifier->open_runs = left.open;
    verifier->partial_runs = left.partial;
    bool has_open_end = left.open > 0 || verifier->torn > verifier->vouched;
    bool is_verified = verifier->records > 0 && verifier->faults == 0 && (!has_open_end || allows_open);
    write_verdict(verifier, is_verified, left);
    return is_verified;
}

km_verification km_verifier_outcome(const km_verifier *verifier) {
    return (km_verification){.records = verifier->records,
                             .faults = verifier->faults,
                             .torn = verifier->torn,
                             .lost = verifier->lost,
                             .open = verifier->open_runs,
                             .partial = verifier->partial_runs,
                             .has_keys = verifier->key_count > 0,
                             .has_seen_signature = verifier->has_seen_signature};
}

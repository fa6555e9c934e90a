#include "audit/verify.h"

#include <inttypes.h>

#include "audit/digest.h"
#include "audit/format.h"
#include "audit/reader.h"
#include "base/memory.h"
#include "base/text.h"

#define uthash_fatal(message) km_out_of_memory()
#include <uthash.h>

enum { MAX_RUN_ID_BYTES = 128 };

typedef struct {
    const char *path;
    uint64_t line;
} place;

/* What checking needs to know of a record. */
typedef struct {
    place at;
    km_slice run, prev;
    uint64_t seq, lost;
    km_digest digest;
    bool is_exit, is_seal_broken;
} record;

typedef struct {
    char *id;
    uint64_t seq;    /* of the record that the next should follow */
    km_digest last;  /* of that record */
    place at;        /* of that record */
    km_digest stray; /* of the latest that was out of place */
    bool has_stray, has_ended;
    UT_hash_handle hh;
} run_state;

struct km_verifier {
    FILE *out;
    km_hasher hasher;
    run_state *runs;
    uint64_t records, faults, torn, lost;
};

km_verifier *km_verifier_new(FILE *out) {
    km_verifier *verifier = KM_NEW(km_verifier);
    verifier->out = out;
    verifier->hasher = km_hasher_make();
    return verifier;
}

void km_verifier_free(km_verifier *verifier) {
    if (verifier == NULL)
        return;
    run_state *rest = verifier->runs;
    HASH_CLEAR(hh, verifier->runs);
    while (rest != NULL) {
        run_state *run = rest;
        rest = run->hh.next;
        free(run->id);
        free(run);
    }
    km_hasher_drop(&verifier->hasher);
    free(verifier);
}

/* `run` may be NULL. Frees `message`. */
static void report(const km_verifier *verifier, place at, const run_state *run, char *message) {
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

#define NOTE(verifier, at, run, ...) report(verifier, at, run, km_format(__VA_ARGS__))
#define FAULT(verifier, ...) ((verifier)->faults++, NOTE(verifier, __VA_ARGS__))

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static km_slice text_field(const json_t *object, const char *name) {
    const json_t *value = json_object_get(object, name);
    return (km_slice){json_string_value(value), json_string_length(value)};
}

/* 0 unless it is a whole number that a double holds exactly. */
static uint64_t count_field(const json_t *object, const char *name) {
    double value = json_number_value(json_object_get(object, name));
    return value >= 1 && value < 0x1p53 && (double)(uint64_t)value == value ? (uint64_t)value : 0;
}

/* Returns the name of a field that every record must have and this one lacks, or NULL. */
static const char *read_fields(const json_t *object, record *out) {
    static const char *const texts[] = {"time", "run", "task", "kind", "prev"};
    for (size_t i = 0; i < KM_COUNT(texts); i++)
        if (!json_is_string(json_object_get(object, texts[i])))
            return texts[i];
    out->run = text_field(object, "run");
    out->prev = text_field(object, "prev");
    out->seq = count_field(object, "seq");
    out->lost = count_field(object, "lost");
    out->is_exit = km_slice_eq(text_field(object, "kind"), KM_SLICE("exit"));
    if (out->run.len == 0 || out->run.len > MAX_RUN_ID_BYTES || km_slice_has(out->run, '\0'))
        return "run";
    return count_field(object, "v") == 0 ? "v" : out->seq == 0 ? "seq" : NULL;
}

static bool is_sealed(km_verifier *verifier, km_slice line) {
    km_digest seal;
    size_t tail_len = strlen(KM_SEAL_START) + sizeof seal.hex + strlen(KM_RECORD_END);
    if (line.len < tail_len ||
        !km_hasher_digest(&verifier->hasher, km_slice_take(line, line.len - tail_len), &seal))
        return false;
    KM_AUTO(km_free_drop)
    char *tail = km_format(KM_SEAL_START "%.*s" KM_RECORD_END, (int)sizeof seal.hex, seal.hex);
    return km_slice_ends(line, km_slice_of(tail));
}

static run_state *run_of(km_verifier *verifier, const record *next) {
    run_state *run = NULL;
    HASH_FIND(hh, verifier->runs, next->run.ptr, (unsigned)next->run.len, run);
    if (run == NULL) {
        run = KM_NEW(run_state);
        run->id = km_slice_dup(next->run);
        run->last = km_digest_of_nothing();
        run->at = next->at;
        HASH_ADD_KEYPTR(hh, verifier->runs, run->id, (unsigned)next->run.len, run);
    }
    return run;
}

static bool follows(const record *next, const km_digest *digest) {
    return km_slice_eq(next->prev, km_digest_slice(digest));
}

/* Reports a record that comes too late, and returns true. */
static bool is_stray(km_verifier *verifier, const run_state *run, const record *next) {
    if (km_slice_eq(km_digest_slice(&next->digest), km_digest_slice(&run->last)))
        FAULT(verifier, next->at, run, "record %" PRIu64 " is a duplicate of %s:%" PRIu64, next->seq,
              run->at.path, run->at.line);
    else if (run->has_ended)
        FAULT(verifier, next->at, run, "record %" PRIu64 " comes after the run's exit record at %s:%" PRIu64,
              next->seq, run->at.path, run->at.line);
    else if (next->seq <= run->seq && !follows(next, &run->last))
        FAULT(verifier, next->at, run,
              "record %" PRIu64 " comes after record %" PRIu64 " at %s:%" PRIu64
              ": one of them was moved, duplicated or inserted",
              next->seq, run->seq, run->at.path, run->at.line);
    else
        return false;
    return true;
}

static void check_link(km_verifier *verifier, const run_state *run, const record *next) {
    uint64_t expected = run->seq + 1;
    bool is_linked = follows(next, &run->last);
    if (next->seq != expected && is_linked)
        FAULT(verifier, next->at, run, "record %" PRIu64 " was edited: it is numbered %" PRIu64, expected,
              next->seq);
    else if (next->seq == expected + 1)
        FAULT(verifier, next->at, run,
              "record %" PRIu64 " is missing before this one: removed, damaged or moved", expected);
    else if (next->seq != expected)
        FAULT(verifier, next->at, run,
              "records %" PRIu64 " to %" PRIu64 " are missing before this one: removed, damaged or moved",
              expected, next->seq - 1);
    else if (!is_linked && run->seq == 0)
        FAULT(verifier, next->at, run, "record 1 was edited: its prev is not all zeros");
    else if (!is_linked)
        FAULT(verifier, run->at, run,
              "record %" PRIu64 " does not match the hash in the next, at %s:%" PRIu64
              ": one of them was edited",
              run->seq, next->at.path, next->at.line);
}

static void check_record(km_verifier *verifier, const record *next) {
    run_state *run = run_of(verifier, next);
    verifier->records++;
    if (next->is_seal_broken)
        FAULT(verifier, next->at, run, "record %" PRIu64 " was edited: its seal is missing or does not match",
              next->seq);
    /* If the run goes on from a record that was reported as out of place, that one report is enough. */
    bool follows_stray = run->has_stray && !run->has_ended && follows(next, &run->stray);
    if (!follows_stray && is_stray(verifier, run, next)) {
        run->stray = next->digest;
        run->has_stray = true;
        return;
    }
    if (!follows_stray)
        check_link(verifier, run, next);
    if (next->lost > 0)
        NOTE(verifier, next->at, run, "%" PRIu64 " record%s before this one could not be written", next->lost,
             plural(next->lost));
    verifier->lost += next->lost;
    run->seq = follows(next, &run->last) ? run->seq + 1 : next->seq;
    run->last = next->digest;
    run->at = next->at;
    run->has_ended = next->is_exit;
}

static KM_RESULT check_object(km_verifier *verifier, const km_log_entry *entry, place at, km_error *err) {
    record next = {.at = at};
    uint64_t version = count_field(entry->object, "v");
    const char *lacking = read_fields(entry->object, &next);
    if (version > KM_LOG_VERSION) {
        FAULT(verifier, at, NULL, "unknown record version %" PRIu64 ": a newer keymoat may read it", version);
    } else if (lacking != NULL) {
        FAULT(verifier, at, NULL, "damaged line: it has no valid \"%s\"", lacking);
    } else {
        if (!km_hasher_digest(&verifier->hasher, entry->bytes, &next.digest))
            return km_fail(err, KM_E_SYSTEM, "cannot verify %s: OpenSSL offers no SHA-256", at.path);
        bool needs_seal = next.is_exit || json_object_get(entry->object, "seal") != NULL;
        next.is_seal_broken = needs_seal && !is_sealed(verifier, entry->bytes);
        check_record(verifier, &next);
    }
    return KM_OK;
}

KM_RESULT km_verifier_read(km_verifier *verifier, int fd, const char *path, km_error *err) {
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    for (;;) {
        km_log_entry entry = {0};
        KM_TRY(km_log_reader_next(&reader, path, &entry, err));
        place at = {path, entry.line};
        switch (entry.kind) {
        case KM_ENTRY_END:
            return KM_OK;
        case KM_ENTRY_OBJECT:
            KM_TRY(check_object(verifier, &entry, at, err));
            break;
        case KM_ENTRY_TORN:
            verifier->torn++;
            NOTE(verifier, at, NULL, "torn fragment of a record, as a crash or a full disk leaves one");
            break;
        case KM_ENTRY_DAMAGED:
            FAULT(verifier, at, NULL, "damaged line: it is not a JSON object");
            break;
        case KM_ENTRY_TOO_LONG:
            FAULT(verifier, at, NULL, "damaged line: it is longer than any record");
            break;
        }
    }
}

static void add_count(km_buffer *out, const char *before, uint64_t count, const char *noun) {
    if (count > 0)
        km_buffer_format(out, "%s%" PRIu64 " %s%s", before, count, noun, plural(count));
}

bool km_verifier_finish(km_verifier *verifier, bool allows_open) {
    uint64_t open = 0;
    for (const run_state *run = verifier->runs; run != NULL; run = run->hh.next) {
        open += !run->has_ended;
        if (!run->has_ended && !allows_open)
            NOTE(verifier, run->at, run,
                 "unfinished: it is still going, was killed, or its end was removed (--allow-open accepts "
                 "this)");
    }
    /* Nothing vouches for a fragment: it could as well be a record that someone cut short, or planted. */
    bool is_verified =
        verifier->records > 0 && verifier->faults == 0 && verifier->torn == 0 && (open == 0 || allows_open);
    KM_AUTO(km_buffer_drop) km_buffer verdict = {0};
    km_buffer_add_text(&verdict, is_verified ? "verified: " : "not verified: ");
    if (verifier->records == 0)
        km_buffer_add_text(&verdict, "no records");
    add_count(&verdict, "", verifier->records, "record");
    add_count(&verdict, " in ", HASH_COUNT(verifier->runs), "run");
    add_count(&verdict, ", ", verifier->faults, "fault");
    add_count(&verdict, ", ", verifier->torn, "torn fragment");
    add_count(&verdict, ", ", open, "unfinished run");
    add_count(&verdict, ", ", verifier->lost, "lost record");
    if (!is_verified && verifier->records > 0 && verifier->faults == 0)
        km_buffer_add_text(&verdict, "; no chain is broken");
    fprintf(verifier->out, "%s\n", km_buffer_text(&verdict));
    return is_verified;
}

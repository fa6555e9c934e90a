/* Takes each entry of a log apart, and hands it to the checks. */
#include "audit/format.h"
#include "audit/verify_state.h"

enum { MAX_RUN_ID_BYTES = 128 };

km_verifier *km_verifier_new(FILE *out) {
    km_verifier *verifier = KM_NEW(km_verifier);
    verifier->out = out;
    verifier->hasher = km_hasher_make();
    return verifier;
}

void km_verifier_free(km_verifier *verifier) {
    if (verifier == NULL)
        return;
    km_checked_run *rest = verifier->runs;
    HASH_CLEAR(hh, verifier->runs);
    while (rest != NULL) {
        km_checked_run *run = rest;
        rest = run->hh.next;
        free(run->id);
        free(run);
    }
    km_hasher_drop(&verifier->hasher);
    free(verifier);
}

void km_verifier_trust(km_verifier *verifier, const km_log_key *keys, size_t count) {
    verifier->keys = keys;
    verifier->key_count = count;
}

void km_verifier_allow_partial(km_verifier *verifier) {
    verifier->allows_partial = true;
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
static const char *read_fields(const json_t *object, km_checked_record *out) {
    static const char *const texts[] = {"time", "run", "task", "kind", "prev"};
    for (size_t i = 0; i < KM_COUNT(texts); i++)
        if (!json_is_string(json_object_get(object, texts[i])))
            return texts[i];
    out->run = text_field(object, "run");
    out->prev = text_field(object, "prev");
    out->signer = text_field(object, "signer");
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

static void check_record(km_verifier *verifier, const km_checked_record *next, const json_t *object) {
    km_checked_run *run = km_verifier_link(verifier, next);
    if (run == NULL)
        return;
    km_verifier_vouch(verifier, run, json_object_get(object, "torn"));
    km_verifier_check_signature(verifier, run, next);
}

static KM_RESULT check_object(km_verifier *verifier, const km_log_entry *entry, km_place at, km_error *err) {
    km_checked_record next = {.at = at, .bytes = entry->bytes};
    uint64_t version = count_field(entry->object, "v");
    const char *lacking = read_fields(entry->object, &next);
    if (version > KM_LOG_VERSION) {
        KM_FAULT(verifier, at, NULL, "unknown record version %" PRIu64 ": a newer keymoat may read it",
                 version);
    } else if (lacking != NULL) {
        KM_FAULT(verifier, at, NULL, "damaged line: it has no valid \"%s\"", lacking);
    } else {
        if (!km_hasher_digest(&verifier->hasher, entry->bytes, &next.digest))
            return km_fail(err, KM_E_SYSTEM, "cannot verify %s: OpenSSL offers no SHA-256", at.path);
        bool needs_seal =
            next.is_exit || next.signer.len > 0 || json_object_get(entry->object, "seal") != NULL;
        next.is_seal_broken = needs_seal && !is_sealed(verifier, entry->bytes);
        check_record(verifier, &next, entry->object);
    }
    return KM_OK;
}

KM_RESULT km_verifier_take(km_verifier *verifier, const char *path, const km_log_entry *entry,
                           km_error *err) {
    km_place at = {path, entry->line};
    if (entry->kind == KM_ENTRY_OBJECT)
        return check_object(verifier, entry, at, err);
    if (entry->kind == KM_ENTRY_TORN)
        km_verifier_add_fragment(verifier, at, entry->bytes);
    else if (entry->kind == KM_ENTRY_TOO_LONG)
        KM_FAULT(verifier, at, NULL, "damaged line: it is longer than any record");
    else
        KM_FAULT(verifier, at, NULL, "damaged line: it is not a JSON object");
    return KM_OK;
}

KM_RESULT km_verifier_read(km_verifier *verifier, int fd, const char *path, km_error *err) {
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    for (;;) {
        km_log_entry entry = {0};
        KM_TRY(km_log_reader_next(&reader, path, &entry, err));
        if (entry.kind == KM_ENTRY_END)
            return KM_OK;
        KM_TRY(km_verifier_take(verifier, path, &entry, err));
    }
}

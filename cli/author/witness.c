#include "audit/format.h"
#include "base/memory.h"
#include "cli/author/witness_state.h"
#include "rules/parse/values.h"

#define LARGEST_COUNT 0x1p53

enum { MAX_ID_LEN = 64, MAX_AT_STAKE = 8 };

/* What waits for the answer to one approval. */
typedef struct {
    km_sighting *sightings[MAX_AT_STAKE];
    size_t count;
} stake;

const char *km_witness_text(const json_t *record, const char *name) {
    const json_t *value = json_object_get(record, name);
    const char *text = json_string_value(value);
    return text != NULL && strlen(text) == json_string_length(value) ? text : "";
}

bool km_witness_count(const json_t *record, const char *name, uint64_t *out) {
    const json_t *value = json_object_get(record, name);
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > LARGEST_COUNT)
        return false;
    *out = (uint64_t)number;
    return (double)*out == number;
}

bool km_witness_says(const km_witness *witness, const char *name, const char *text) {
    return strcmp(km_witness_text(witness->record, name), text) == 0;
}

static bool has_code_among(const km_witness *witness, const km_code *codes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (km_witness_says(witness, "code", km_code_name(codes[i])))
            return true;
    return false;
}

/* A code that this version doesn't know counts as a refusal. */
static bool is_mishap(const km_witness *witness) {
    /* These controls hold under any rule, and say nothing of the same request made properly. */
    static const km_code mishaps[] = {
        KM_E_SECRET_WRONG_HOST, KM_E_SECRET_PLAINTEXT,   KM_E_FOREIGN_CREDENTIAL,  KM_E_APPROVAL_NEEDED,
        KM_E_APPROVAL_TIMEOUT,  KM_E_APPROVAL_WITHDRAWN, KM_E_CAP_REACHED,         KM_E_BAD_REQUEST,
        KM_E_BODY_TOO_LARGE,    KM_E_HOST_MISMATCH,      KM_E_UPGRADE_NOT_ALLOWED, KM_E_RATE_LIMITED,
        KM_E_HEAD_TOO_LARGE,    KM_E_UPSTREAM_DNS,       KM_E_UPSTREAM_CONNECT,    KM_E_UPSTREAM_TLS,
        KM_E_UPSTREAM_PROTOCOL, KM_E_UPSTREAM_TIMEOUT,   KM_E_SECRET_UNAVAILABLE,  KM_E_JUDGE_UNAVAILABLE,
        KM_E_AUDIT_UNAVAILABLE};
    return has_code_among(witness, mishaps, KM_COUNT(mishaps));
}

unsigned km_witness_fate(const km_witness *witness) {
    static const km_code lacks[] = {KM_E_HOST_NOT_ALLOWED, KM_E_PORT_NOT_ALLOWED, KM_E_REQUEST_NOT_ALLOWED,
                                    KM_E_PROTOCOL_NOT_ALLOWED, KM_E_COMMAND_NOT_ALLOWED};
    const char *rule = km_witness_text(witness->record, "rule");
    if (km_witness_says(witness, "decision", "allow") && json_object_get(witness->record, "approval") != NULL)
        return KM_FATE_APPROVED;
    if (km_witness_says(witness, "decision", "allow"))
        return KM_FATE_ALLOWED | (rule[0] != '\0' && rule[0] != '-' ? KM_FATE_RULED : 0);
    if (is_mishap(witness))
        return 0;
    return rule[0] == '\0' && has_code_among(witness, lacks, KM_COUNT(lacks)) ? KM_FATE_LACKED
                                                                              : KM_FATE_REFUSED;
}

/* Keeps `text`, unless it is long or is there already. */
static void set_text(const km_witness *witness, const char **member, km_slice text) {
    if (text.len > MAX_ID_LEN || km_slice_eq(text, km_slice_of(*member)))
        return;
    KM_AUTO(km_free_drop) char *key = km_format("word %.*s", KM_SLICE_ARGS(text));
    char *kept = km_evidence_slot(witness->evidence, key, text.len + 1, NULL);
    *member = memcpy(kept, text.ptr, text.len);
}

static void befall(const km_witness *witness, km_sighting *seen) {
    km_slice rule = km_slice_of(km_witness_text(witness->record, "rule"));
    unsigned fate = km_witness_fate(witness);
    if ((seen->fates & KM_FATE_REFUSED) == 0)
        set_text(witness, &seen->code, km_slice_of(km_witness_text(witness->record, "code")));
    if ((fate & KM_FATE_RULED) != 0 && km_slice_eq(km_slice_cut(&rule, '.'), KM_SLICE("preset")))
        set_text(witness, &seen->preset, km_slice_cut(&rule, '.'));
    seen->fates |= fate;
}

static stake *stake_of(const km_witness *witness) {
    KM_AUTO(km_free_drop)
    char *key = km_format("approval %s %.*s", km_witness_text(witness->record, "run"), MAX_ID_LEN,
                          km_witness_text(witness->record, "approval"));
    return km_evidence_slot(witness->evidence, key, sizeof(stake), NULL);
}

void km_witness_decision(const km_witness *witness, km_sighting seen) {
    km_sighting *kept = km_evidence_sighting(witness->evidence, witness->history, seen);
    befall(witness, kept);
    stake *waiting = km_witness_says(witness, "decision", "escalate") ? stake_of(witness) : NULL;
    if (waiting != NULL && waiting->count < MAX_AT_STAKE)
        waiting->sightings[waiting->count++] = kept;
}

/* A refusal is of the first, the request or script itself, and not of the key or interpreter after it. */
static const char *read_approval(const km_witness *witness) {
    const stake *waiting = stake_of(witness);
    size_t count = km_witness_fate(witness) == KM_FATE_REFUSED ? KM_MIN(waiting->count, 1) : waiting->count;
    for (size_t i = 0; i < count; i++)
        befall(witness, waiting->sightings[i]);
    return NULL;
}

static const char *check_common_fields(const json_t *record) {
    const char *tool = km_witness_text(record, "tool");
    uint64_t version = 0;
    km_error unused;
    if (!km_witness_count(record, "v", &version) || version != KM_LOG_VERSION)
        return "not a record in format 1";
    if (km_failed(km_check_label(km_slice_of(km_witness_text(record, "run")), "", &unused)) ||
        km_failed(km_check_label(km_slice_of(km_witness_text(record, "task")), "", &unused)) ||
        (json_object_get(record, "tool") != NULL &&
         km_failed(km_check_label(km_slice_of(tool), "", &unused))))
        return "its run, task or tool is not a name";
    return NULL;
}

/* The server's own records, and those of a run that never started, are of nothing that a policy could allow.
 */
static bool is_about_a_run(const json_t *record, const char *kind) {
    return strcmp(km_witness_text(record, "task"), "(serve)") != 0 &&
           strcmp(km_witness_text(record, "code"), km_code_name(KM_E_NO_SCOPE)) != 0 &&
           (strcmp(kind, "run") != 0 || json_object_get(record, "keys") != NULL ||
            json_object_get(record, "controls") != NULL) &&
           (strcmp(kind, "exit") != 0 || strcmp(km_witness_text(record, "cause"), "denied") != 0);
}

const char *km_witness_read(km_evidence *evidence, const json_t *record) {
    static const struct {
        const char *kind;
        const char *(*read)(const km_witness *witness);
    } readers[] = {
        {"request", km_witness_request}, {"judge", km_witness_request}, {"connect", km_witness_connection},
        {"dns", km_witness_lookup},      {"alert", km_witness_alert},   {"exec", km_witness_exec},
        {"approval", read_approval},     {"run", km_witness_start},     {"cap", km_witness_cap},
        {"exit", km_witness_exit}};
    const char *kind = km_witness_text(record, "kind");
    if (!is_about_a_run(record, kind))
        return NULL;
    const char *fault = check_common_fields(record);
    for (size_t i = 0; fault == NULL && i < KM_COUNT(readers); i++) {
        if (strcmp(kind, readers[i].kind) != 0)
            continue;
        KM_AUTO(km_free_drop) char *key = km_format("run %s", km_witness_text(record, "run"));
        km_history *history =
            km_evidence_history(evidence, km_witness_text(record, "task"), km_witness_text(record, "tool"));
        return readers[i].read(&(km_witness){
            evidence, history, km_evidence_slot(evidence, key, sizeof(km_witnessed_run), NULL), record});
    }
    return fault;
}

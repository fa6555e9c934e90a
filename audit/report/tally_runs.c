#include "audit/report/tally_runs.h"

#include "audit/report/table.h"

enum { MAX_KEYS = 64, FINGERPRINT_BYTES = 16 };

typedef struct {
    char *name;
    char former[FINGERPRINT_BYTES + 1], current[FINGERPRINT_BYTES + 1];
    uint64_t changed_ms;
} key;

struct km_tallied_run {
    char id[KM_RUN_ID_MAX_BYTES];
    key *keys;
    size_t key_count;
    uint8_t entered[KM_TALLY_TABLES][KM_TALLY_MAX_ROWS / 8 + 1];
    UT_hash_handle hh;
};

static void forget(km_tallied_runs *runs, km_tallied_run *run) {
    HASH_DELETE(hh, runs->table,
                run); /* NOLINT(clang-analyzer-*): it can't tell that the run is in the table */
    for (size_t i = 0; i < run->key_count; i++)
        free(run->keys[i].name);
    free(run->keys);
    free(run);
}

void km_tallied_runs_drop(km_tallied_runs *runs) {
    km_tallied_run *each = NULL, *next = NULL;
    HASH_ITER(hh, runs->table, each, next) {
        forget(runs, each);
    }
}

km_tallied_run *km_tallied_run_find(km_tallied_runs *runs, km_slice id) {
    km_tallied_run *run = NULL;
    HASH_FIND(hh, runs->table, id.ptr, (unsigned)id.len, run);
    if (run != NULL)
        return run;
    run = KM_NEW(km_tallied_run);
    memcpy(run->id, id.ptr, id.len);
    HASH_ADD_KEYPTR(hh, runs->table, run->id, (unsigned)id.len, run);
    if (HASH_COUNT(runs->table) > KM_TALLY_MAX_RUNS && runs->table != run) {
        forget(runs, runs->table);
        runs->has_lost_some = true;
    }
    return run;
}

static key *find_key(const km_tallied_run *run, km_slice name) {
    for (size_t i = 0; i < run->key_count; i++)
        if (km_slice_is(name, run->keys[i].name))
            return &run->keys[i];
    return NULL;
}

static void note_key(km_tallied_run *run, km_slice name, km_slice fingerprint, uint64_t time_ms) {
    key *known = find_key(run, name);
    if (known == NULL && run->key_count < MAX_KEYS && name.len <= KM_TALLY_MAX_NAME_BYTES) {
        run->keys = km_resize(run->keys, run->key_count + 1, sizeof *run->keys);
        known = &run->keys[run->key_count++];
        *known = (key){.name = km_slice_dup(name)};
    }
    if (known == NULL)
        return;
    memcpy(known->former, known->current, sizeof known->former);
    snprintf(known->current, sizeof known->current, "%.*s", KM_SLICE_ARGS(fingerprint));
    known->changed_ms = time_ms;
}

void km_tallied_runs_note_milestone(km_tallied_runs *runs, const km_event *event) {
    km_tallied_run *run = NULL;
    if (km_slice_is(event->kind, "exit")) {
        HASH_FIND(hh, runs->table, event->run.ptr, (unsigned)event->run.len, run);
        if (run != NULL)
            forget(runs, run);
        return;
    }
    json_t *keys = (json_t *)km_event_field(event, "keys");
    for (void *each = json_object_iter(keys); each != NULL; each = json_object_iter_next(keys, each))
        note_key(km_tallied_run_find(runs, event->run), km_slice_of(json_object_iter_key(each)),
                 km_value_text(json_object_iter_value(each)), event->time_ms);
}

bool km_tallied_run_enters(km_tallied_run *run, km_tally_table table, size_t row) {
    uint8_t *byte = &run->entered[table][row / 8], bit = (uint8_t)(1U << row % 8);
    bool is_new = (*byte & bit) == 0;
    *byte |= bit;
    return is_new;
}

void km_tallied_run_fingerprints(const km_tallied_run *run, km_slice secret, uint64_t since_ms,
                                 km_slice out[2]) {
    const key *known = find_key(run, secret);
    out[0] = km_slice_of(known != NULL && known->changed_ms >= since_ms ? known->former : "");
    out[1] = km_slice_of(known != NULL ? known->current : "");
}

#include "audit/report/tally.h"

#include "audit/report/table.h"
#include "audit/report/tally_runs.h"

typedef struct {
    km_tally_row sums;
    size_t index; /* in its table, as it was made */
    UT_hash_handle hh;
    char key[];
} row;

typedef struct {
    row *rows;
    km_tally_row **sorted;
} table;

struct km_tally {
    table tables[KM_TALLY_TABLES];
    km_tallied_runs runs;
    km_slice secret;
    km_buffer key;
};

/* What is being counted. */
typedef struct {
    km_slice run, task, host, secret;
    uint64_t time_ms;
    bool has_passed;
} deed;

km_tally *km_tally_new(km_slice secret) {
    km_tally *tally = KM_NEW(km_tally);
    tally->secret = secret;
    return tally;
}

static void free_names(km_latest_names *latest) {
    for (size_t i = 0; i < latest->count; i++)
        free((char *)latest->names[i].ptr);
}

void km_tally_free(km_tally *tally) {
    for (table *each = tally->tables; each < tally->tables + KM_TALLY_TABLES; each++) {
        row *rest = each->rows;
        HASH_CLEAR(hh, each->rows);
        for (row *next = NULL; rest != NULL; rest = next) {
            next = rest->hh.next;
            free_names(&rest->sums.latest_runs);
            free_names(&rest->sums.fingerprints);
            free(rest);
        }
        free(each->sorted);
    }
    km_tallied_runs_drop(&tally->runs);
    km_buffer_drop(&tally->key);
    free(tally);
}

static void remember(km_latest_names *latest, km_slice name) {
    for (size_t i = latest->count; i-- > 0;)
        if (km_slice_eq(latest->names[i], name))
            return;
    if (name.len == 0)
        return;
    if (latest->count == KM_TALLY_LATEST) {
        free((char *)latest->names[0].ptr);
        memmove(latest->names, latest->names + 1, --latest->count * sizeof *latest->names);
        latest->is_partial = true;
    }
    latest->names[latest->count++] = (km_slice){memcpy(km_alloc(name.len), name.ptr, name.len), name.len};
}

/* A key is three names, each behind its length. The overflow row's is one byte. */
static void add_name(km_buffer *key, km_slice name) {
    uint16_t len = (uint16_t)KM_MIN(name.len, KM_TALLY_MAX_NAME_BYTES);
    km_buffer_add(key, (km_slice){(const char *)&len, sizeof len});
    km_buffer_add(key, km_slice_take(name, len));
}

static km_slice take_name(km_slice *key) {
    uint16_t len = 0;
    memcpy(&len, key->ptr, sizeof len);
    km_slice name = km_slice_take(km_slice_skip(*key, sizeof len), len);
    *key = km_slice_skip(*key, sizeof len + len);
    return name;
}

static row *find_or_add(table *in, km_slice key, size_t max_rows) {
    row *found = NULL;
    HASH_FIND(hh, in->rows, key.ptr, (unsigned)key.len, found);
    if (found != NULL || HASH_COUNT(in->rows) >= max_rows)
        return found;
    found = km_alloc(sizeof *found + key.len);
    key.ptr = memcpy(found->key, key.ptr, key.len);
    found->index = HASH_COUNT(in->rows);
    HASH_ADD_KEYPTR(hh, in->rows, found->key, (unsigned)key.len, found);
    found->sums.is_overflow = key.len == 1;
    if (!found->sums.is_overflow) {
        found->sums.secret = take_name(&key);
        found->sums.host = take_name(&key);
        found->sums.task = take_name(&key);
    }
    return found;
}

static row *row_of(km_tally *tally, km_tally_table by, const deed *done, bool is_vital) {
    km_buffer_clear(&tally->key);
    add_name(&tally->key, by != KM_BY_HOST ? done->secret : (km_slice){0});
    add_name(&tally->key, by != KM_BY_SECRET ? done->host : (km_slice){0});
    add_name(&tally->key, by == KM_BY_USE ? done->task : (km_slice){0});
    row *found = find_or_add(&tally->tables[by], km_buffer_slice(&tally->key),
                             is_vital ? KM_TALLY_MAX_ROWS : KM_TALLY_MAX_ROWS / 2);
    return found != NULL ? found : km_must(find_or_add(&tally->tables[by], KM_SLICE("+"), SIZE_MAX));
}

static void note_time(km_tally_row *sums, uint64_t time_ms) {
    sums->first_ms = sums->last_ms == 0 ? time_ms : KM_MIN(sums->first_ms, time_ms);
    sums->last_ms = KM_MAX(sums->last_ms, time_ms);
}

static void note_run(km_tally *tally, km_tally_table by, row *in, const deed *done) {
    if (!km_tallied_run_enters(km_tallied_run_find(&tally->runs, done->run), by, in->index))
        return;
    in->sums.runs++;
    if (by == KM_BY_SECRET)
        remember(&in->sums.latest_runs, done->run);
}

static void count(km_outcomes *outcomes, bool has_passed) {
    (*(has_passed ? &outcomes->passed : &outcomes->stopped))++;
}

/* A forged log could otherwise bring a sum round to nothing. */
static void add_bytes(km_tally_row *sums, const km_passage *passage) {
    sums->sent += KM_MIN(passage->sent, UINT64_MAX - sums->sent);
    sums->received += KM_MIN(passage->received, UINT64_MAX - sums->received);
}

static km_tally_row *enter_host(km_tally *tally, const deed *done, bool is_vital) {
    row *in = row_of(tally, KM_BY_HOST, done, is_vital);
    note_time(&in->sums, done->time_ms);
    note_run(tally, KM_BY_HOST, in, done);
    return &in->sums;
}

static void count_secret(km_tally *tally, km_tally_table by, const deed *done, const km_passage *passage) {
    row *in = row_of(tally, by, done, done->has_passed);
    if (done->has_passed && in->sums.requests.passed == 0)
        in->sums.last_ms = 0; /* from now on the times are those of its use */
    count(&in->sums.requests, done->has_passed);
    if (done->has_passed || (by == KM_BY_USE && in->sums.requests.passed == 0))
        note_time(&in->sums, done->time_ms);
    if (!done->has_passed)
        return;
    add_bytes(&in->sums, passage);
    note_run(tally, by, in, done);
    if (by != KM_BY_SECRET)
        return;
    km_slice fingerprints[2];
    km_tallied_run_fingerprints(km_tallied_run_find(&tally->runs, done->run), done->secret, done->time_ms,
                                fingerprints);
    remember(&in->sums.fingerprints, fingerprints[0]);
    remember(&in->sums.fingerprints, fingerprints[1]);
}

void km_tally_settle(km_tally *tally, const km_passage *passage) {
    if (passage->host.len == 0)
        return;
    deed done = {passage->run, passage->task,    passage->host,
                 {0},          passage->time_ms, passage->fate == KM_FATE_PASSED};
    km_tally_row *host = enter_host(tally, &done, done.has_passed);
    count(km_slice_is(passage->kind, "connect") ? &host->connections : &host->requests, done.has_passed);
    add_bytes(host, passage);
    for (size_t i = 0; i < passage->secret_count; i++) {
        done.secret = passage->secrets[i];
        count_secret(tally, KM_BY_SECRET, &done, passage);
        count_secret(tally, KM_BY_USE, &done, passage);
    }
}

static void count_tripwire(km_tally *tally, deed *done, const json_t *secrets) {
    enter_host(tally, done, false)->tripwires++;
    for (size_t i = 0; i < KM_MIN(json_array_size(secrets), KM_PASSAGE_MAX_SECRETS); i++) {
        done->secret = km_value_text(json_array_get(secrets, i));
        row_of(tally, KM_BY_SECRET, done, false)->sums.tripwires++;
        row_of(tally, KM_BY_USE, done, false)->sums.tripwires++;
    }
}

/* So that a key which runs held, but never used, is seen to be unused. */
static void list_keys(km_tally *tally, json_t *keys) {
    for (void *each = json_object_iter(keys); each != NULL; each = json_object_iter_next(keys, each))
        row_of(tally, KM_BY_SECRET, &(deed){.secret = km_slice_of(json_object_iter_key(each))}, false);
}

void km_tally_show(km_tally *tally, const km_event *event) {
    deed done = {event->run, event->task,    event->host,
                 {0},        event->time_ms, km_slice_is(event->decision, "allow")};
    if (km_slice_is(event->kind, "run"))
        list_keys(tally, (json_t *)km_event_field(event, "keys"));
    if (event->host.len == 0)
        return;
    if (km_slice_is(event->kind, "alert") && km_slice_is(km_event_text(event, "signal"), "tripwire"))
        count_tripwire(tally, &done, km_event_field(event, "secrets"));
    else if (km_slice_is(event->kind, "dns"))
        count(&enter_host(tally, &done, false)->lookups, done.has_passed);
    else if (km_slice_is(event->kind, "connect") && event->passage == NULL)
        count(&enter_host(tally, &done, false)->connections, done.has_passed);
}

void km_tally_note_milestone(km_tally *tally, const km_event *event) {
    km_tallied_runs_note_milestone(&tally->runs, event);
}

bool km_tally_lost_runs(const km_tally *tally) {
    return tally->runs.has_lost_some;
}

static int compare_names(km_slice a, km_slice b) {
    size_t shared = KM_MIN(a.len, b.len);
    int order = shared > 0 ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

static int most_first(uint64_t a, uint64_t b) {
    return (a < b) - (a > b);
}

static int compare_rows(const void *first, const void *second) {
    const km_tally_row *a = *(km_tally_row *const *)first, *b = *(km_tally_row *const *)second;
    const int orders[] = {a->is_overflow - b->is_overflow,
                          compare_names(a->secret, b->secret),
                          most_first(a->requests.passed, b->requests.passed),
                          most_first(a->connections.passed, b->connections.passed),
                          most_first(a->requests.stopped, b->requests.stopped),
                          compare_names(a->host, b->host),
                          compare_names(a->task, b->task)};
    for (size_t i = 0; i < KM_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

const km_tally_row *const *km_tally_rows(km_tally *tally, km_tally_table by, size_t *count) {
    table *in = &tally->tables[by];
    in->sorted = km_resize(in->sorted, HASH_COUNT(in->rows) + 1, sizeof(km_tally_row *));
    *count = 0;
    for (row *each = in->rows; each != NULL; each = each->hh.next)
        if (tally->secret.len == 0 || each->sums.secret.len == 0 ||
            km_slice_eq(each->sums.secret, tally->secret))
            in->sorted[(*count)++] = &each->sums;
    qsort(in->sorted, *count, sizeof(km_tally_row *), compare_rows);
    return (const km_tally_row *const *)in->sorted;
}

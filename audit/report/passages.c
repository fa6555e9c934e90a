#include "audit/report/passages.h"

#include "audit/report/table.h"

enum { RUN_BUCKETS = 4096, MAX_TEXT_BYTES = 8 << 10, MAX_APPROVAL_BYTES = 64 };

typedef struct {
    km_passage passage;
    km_slice key;
    size_t bytes;
    UT_hash_handle hh;
    char text[];
} entry;

struct km_passages {
    entry *open; /* oldest first */
    unsigned open_by_run[RUN_BUCKETS];
    size_t bytes;
    uint64_t count, forgotten;
    km_buffer key;
    void (*settle)(void *user, const km_passage *passage);
    void *user;
};

km_passages *km_passages_new(void (*settle)(void *user, const km_passage *passage), void *user) {
    km_passages *passages = KM_NEW(km_passages);
    passages->settle = settle;
    passages->user = user;
    return passages;
}

static size_t bucket_of(km_slice run) {
    unsigned hash = 0;
    HASH_VALUE(run.ptr, (unsigned)run.len, hash);
    return hash % RUN_BUCKETS;
}

static void settle(km_passages *passages, entry *done) {
    passages->settle(passages->user, &done->passage);
    if (done->key.len > 0) {
        /* NOLINTNEXTLINE(clang-analyzer-*): it can't tell that the entry is in the table */
        HASH_DELETE(hh, passages->open, done);
        passages->open_by_run[bucket_of(done->passage.run)]--;
        passages->bytes -= done->bytes;
    }
    free(done);
}

void km_passages_free(km_passages *passages) {
    entry *each = NULL, *next = NULL;
    HASH_ITER(hh, passages->open, each, next) {
        settle(passages, each);
    }
    km_buffer_drop(&passages->key);
    free(passages);
}

void km_passages_end_run(km_passages *passages, km_slice run) {
    if (passages->open_by_run[bucket_of(run)] == 0)
        return;
    entry *each = NULL, *next = NULL;
    HASH_ITER(hh, passages->open, each, next) {
        if (km_slice_eq(each->passage.run, run))
            settle(passages, each);
    }
}

uint64_t km_passages_forgotten(const km_passages *passages) {
    return passages->forgotten;
}

/* By the narrowest number that the record has. Empty if it has none. */
static km_slice key_of(km_passages *passages, const km_event *event) {
    static const char *const names[] = {"req", "fetch", "conn"};
    km_buffer *key = &passages->key;
    km_buffer_clear(key);
    for (size_t i = 0; i < KM_COUNT(names) && km_buffer_len(key) == 0; i++) {
        uint64_t number = km_event_count(event, names[i]);
        if (number > 0) {
            km_buffer_add_byte(key, names[i][0]);
            km_buffer_add_number(key, number);
        }
    }
    if (km_buffer_len(key) == 0)
        km_buffer_add(key, km_slice_take(km_event_text(event, "approval"), MAX_APPROVAL_BYTES));
    if (km_buffer_len(key) > 0) {
        km_buffer_add_byte(key, ' ');
        km_buffer_add(key, event->run);
    }
    return km_buffer_slice(key);
}

static bool is_one_of(km_slice word, const char *const *words) {
    while (*words != NULL && !km_slice_is(word, *words))
        words++;
    return *words != NULL;
}

#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){__VA_ARGS__, NULL})

/* Any other refusal of what was allowed, such as a time-out or a reload's, may come after it was sent. */
static bool comes_before_sending(km_slice code) {
    return IS_ONE_OF(code, "private-address", "metadata", "upstream-dns", "upstream-connect", "upstream-tls",
                     "secret-unavailable", "judge-denied");
}

static void update(km_passage *passage, const km_event *event) {
    km_slice code = km_event_text(event, "code");
    if (km_slice_is(event->decision, "deny")) {
        if (passage->fate == KM_FATE_HELD || comes_before_sending(code))
            passage->fate = KM_FATE_STOPPED;
        /* The refusal that withdrew it has yet to come, as has the end of a fetch that failed. */
        passage->is_over = !km_slice_is(code, "approval-withdrawn") && !km_slice_is(event->kind, "fetch");
    } else if (km_slice_is(event->decision, "allow")) {
        passage->fate = KM_FATE_PASSED;
        passage->is_over = km_slice_is(passage->kind, "exec");
    } else if (IS_ONE_OF(event->kind, "response", "close", "fetched")) {
        passage->fate = passage->fate == KM_FATE_HELD ? KM_FATE_PASSED : passage->fate;
        passage->sent = km_event_count(event, "sent");
        passage->received = km_event_count(event, "received");
        passage->is_over = true;
    }
}

bool km_passages_may_await(const km_passages *passages, const km_event *event) {
    return passages->open != NULL && passages->open_by_run[bucket_of(event->run)] > 0;
}

km_passage *km_passages_carry_on(km_passages *passages, const km_event *event) {
    if (!km_passages_may_await(passages, event))
        return NULL;
    km_slice key = key_of(passages, event);
    entry *found = NULL;
    if (key.len > 0)
        HASH_FIND(hh, passages->open, key.ptr, (unsigned)key.len, found);
    if (found == NULL)
        return NULL;
    update(&found->passage, event);
    return &found->passage;
}

static bool opens_passage(const km_event *event) {
    if (km_slice_is(event->kind, "connect"))
        return IS_ONE_OF(km_event_text(event, "protocol"), "tcp", "tls") ||
               km_slice_is(event->decision, "escalate");
    return km_slice_is(event->kind, "exec") ? km_slice_is(event->decision, "escalate")
                                            : IS_ONE_OF(event->kind, "request", "fetch");
}

/* A copy that owns its text. */
static entry *entry_new(km_passage passage, km_slice key) {
    km_slice *texts[7 + KM_PASSAGE_MAX_SECRETS] = {
        &key, &passage.run, &passage.task, &passage.kind, &passage.host, &passage.method, &passage.path};
    size_t count = 7, bytes = sizeof(entry);
    for (size_t i = 0; i < passage.secret_count; i++)
        texts[count++] = &passage.secrets[i];
    for (size_t i = 0; i < count; i++) {
        *texts[i] = km_slice_take(*texts[i], MAX_TEXT_BYTES);
        bytes += texts[i]->len;
    }
    entry *made = km_alloc(bytes);
    char *room = made->text;
    for (size_t i = 0; i < count; room += texts[i++]->len)
        if (texts[i]->len > 0)
            texts[i]->ptr = memcpy(room, texts[i]->ptr, texts[i]->len);
    made->passage = passage;
    made->key = key;
    made->bytes = bytes;
    return made;
}

static void add_secrets(km_passage *passage, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names) && passage->secret_count < KM_PASSAGE_MAX_SECRETS; i++)
        if (json_string_length(json_array_get(names, i)) > 0)
            passage->secrets[passage->secret_count++] = km_value_text(json_array_get(names, i));
}

static void make_room(km_passages *passages, size_t bytes) {
    entry *oldest = NULL, *next = NULL;
    HASH_ITER(hh, passages->open, oldest, next) {
        if (passages->bytes + bytes <= KM_PASSAGES_MAX_BYTES)
            return;
        settle(passages, oldest);
        passages->forgotten++;
    }
}

static void keep(km_passages *passages, entry *made) {
    make_room(passages, made->bytes);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it can't tell that what was settled has left the table */
    HASH_ADD_KEYPTR(hh, passages->open, made->key.ptr, (unsigned)made->key.len, made);
    passages->open_by_run[bucket_of(made->passage.run)]++;
    passages->bytes += made->bytes;
}

/* A filter may have left out the allow that came before a refusal. */
static km_fate first_fate(const km_event *event) {
    if (km_slice_is(event->decision, "allow") ||
        IS_ONE_OF(km_event_text(event, "code"), "upstream-protocol", "upstream-timeout"))
        return KM_FATE_PASSED;
    return km_slice_is(event->decision, "deny") ? KM_FATE_STOPPED : KM_FATE_HELD;
}

km_passage *km_passages_open(km_passages *passages, const km_event *event) {
    if (!opens_passage(event))
        return NULL;
    km_passage passage = {.number = ++passages->count,
                          .time_ms = event->time_ms,
                          .run = event->run,
                          .task = event->task,
                          .kind = event->kind,
                          .host = event->host,
                          .method = km_event_text(event, "method"),
                          .path = km_event_text(event, "path"),
                          .port = km_event_count(event, "port"),
                          .fate = first_fate(event)};
    add_secrets(&passage, km_event_field(event, "secrets"));
    km_slice key = !km_slice_is(event->decision, "deny") ? key_of(passages, event) : (km_slice){0};
    passage.is_over = key.len == 0;
    entry *made = entry_new(passage, key);
    if (!passage.is_over)
        keep(passages, made);
    return &made->passage;
}

void km_passages_release(km_passages *passages, km_passage *passage) {
    if (passage->is_over)
        settle(passages, KM_OWNER(passage, entry, passage));
}

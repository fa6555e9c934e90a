#include "proxy/tokens/minter.h"

#include "base/memory.h"

/* The end of a run may wait for it, and the launcher waits only so long for that. */
enum { FETCH_TIMEOUT_MS = 15000 };
#define MAX_ANSWER_BYTES KM_KIB(128)

static km_minter *minter_of(km_supply *supply) {
    return KM_OWNER(supply, km_minter, supply);
}

static km_key *conceal(km_minter *minter, const char *role, km_secret *value) {
    const km_secret_spec *spec = minter->supply.spec;
    KM_AUTO(km_free_drop) char *name = km_format("%s.%s", spec->name, role);
    return km_keyring_conceal(&minter->supply.run->keyring, spec, name, value);
}

static KM_RESULT take_client_secret(km_supply *supply, km_reading *reading, km_error *err) {
    (void)err;
    km_supply_conceal_others(supply, &supply->spec->from, reading, NULL);
    minter_of(supply)->client_secret =
        conceal(minter_of(supply), "client_secret", km_reading_take(reading, 0));
    return KM_OK;
}

/* A source that has changed outranks what this run remembers: the user has logged in again. */
static void note_stored(km_minter *minter, km_reading *reading) {
    km_supply_conceal_others(&minter->supply, &minter->supply.spec->refresh_token, reading, NULL);
    km_secret *token = km_reading_take(reading, 0);
    if (minter->stored == NULL)
        minter->stored = conceal(minter, "refresh_token", token);
    else if (km_keyring_renew(&minter->supply.run->keyring, minter->stored, token))
        minter->is_rotated = false;
}

static KM_RESULT take_refresh_token(km_supply *supply, km_reading *reading, km_error *err) {
    (void)err;
    note_stored(minter_of(supply), reading);
    return KM_OK;
}

static km_flow await_feed(km_feed *feed, km_waiter waiter, km_error *err) {
    return feed != NULL ? km_feed_await(feed, waiter, err) : KM_FLOW_NEXT;
}

km_flow km_minter_load(km_minter *minter, km_waiter waiter, km_error *err) {
    const km_secret_spec *spec = minter->supply.spec;
    if (minter->client_feed == NULL && spec->from.kind != KM_SOURCE_NONE)
        minter->client_feed = km_feed_new(&minter->supply, &spec->from, take_client_secret);
    if (minter->refresh_feed == NULL && spec->refresh_token.kind != KM_SOURCE_NONE)
        minter->refresh_feed = km_feed_new(&minter->supply, &spec->refresh_token, take_refresh_token);
    km_flow flow = await_feed(minter->client_feed, waiter, err);
    return flow == KM_FLOW_NEXT ? await_feed(minter->refresh_feed, waiter, err) : flow;
}

bool km_minter_is_absent(const km_minter *minter) {
    return (minter->client_feed != NULL && km_feed_is_absent(minter->client_feed)) ||
           (minter->refresh_feed != NULL && km_feed_is_absent(minter->refresh_feed));
}

static void unlock(km_minter *minter) {
    km_token_lock_free(minter->lock);
    minter->lock = NULL;
}

/* `failure` is NULL, or has no code, on success. */
static void finish(km_minter *minter, const km_error *failure) {
    bool has_failed = failure != NULL && failure->code != KM_E_NONE;
    minter->on_minted(minter, has_failed ? NULL : &minter->grant, failure);
    km_grant_drop(&minter->grant);
    unlock(minter);
}

static void tell_of_unsaved_token(km_minter *minter, const char *cause) {
    KM_AUTO(km_free_drop)
    char *message = km_format("secret %s: its refresh token was replaced, and the new one will be lost when "
                              "this run ends: %s",
                              minter->supply.spec->name, cause);
    km_run_notice(minter->supply.run, message);
}

static void save_rotated(km_minter *minter, km_saved_fn *then) {
    minter->is_saving = true;
    km_token_lock_save(minter->lock, minter->rotated->real, then);
}

/* Ends the attempt unless the token was saved. */
static bool is_saved(km_minter *minter, const km_error *failure) {
    minter->is_saving = false;
    if (failure == NULL) {
        minter->is_rotated = false; /* the next attempt reads it from the file */
        return true;
    }
    tell_of_unsaved_token(minter, failure->reason);
    km_error_set(&minter->failure, failure->code, "its new refresh token can't be saved: %s",
                 failure->reason);
    finish(minter, &minter->failure);
    return false;
}

static void on_saved_after_use(void *owner, const km_error *failure) {
    km_minter *minter = owner;
    if (is_saved(minter, failure))
        finish(minter, &minter->failure);
}

static const km_key *refresh_key_of(const km_minter *minter) {
    return minter->is_rotated ? minter->rotated : minter->stored;
}

static const km_secret *value_of(const km_key *key) {
    return key != NULL ? key->real : NULL;
}

/* True if the grant replaces the refresh token that was spent. */
static bool take_rotated(km_minter *minter) {
    km_secret *next = minter->grant.refresh_token;
    if (minter->stored == NULL || next == NULL ||
        km_keyring_find_value(&minter->supply.run->keyring, next) == refresh_key_of(minter))
        return false;
    if (minter->rotated == NULL && minter->lock == NULL)
        tell_of_unsaved_token(minter, "it can be saved only if 'refresh_token' names a file, not a pipe");
    minter->grant.refresh_token = NULL;
    minter->rotated = conceal(minter, "new_refresh_token", next);
    minter->is_rotated = true;
    return true;
}

/* A refresh token that is good once must not be lost just because the access token beside it is too much. */
static void drop_what_has_no_room(km_minter *minter) {
    km_grant *grant = &minter->grant;
    km_secret *const tokens[] = {grant->refresh_token, grant->access_token};
    if (!km_failed(km_supply_claim_room(&minter->supply, tokens, KM_COUNT(tokens), &minter->failure)))
        return;
    km_error same;
    if (km_failed(km_supply_claim_room(&minter->supply, tokens, 1, &same)))
        km_grant_drop(grant);
}

static void on_fetched(void *owner, const km_fetch_answer *answer) {
    km_minter *minter = owner;
    minter->fetch = NULL;
    minter->retry_after_ms = 1000 * answer->retry_after_s;
    minter->failure = answer->error;
    if (answer->error.code != KM_E_NONE)
        km_error_prefix(&minter->failure, "no answer from the token endpoint");
    else if (km_failed(km_grant_read(answer->status, answer->body, &minter->grant, &minter->failure)) &&
             answer->status / 100 == 4 && minter->client_feed != NULL)
        km_feed_doubt(minter->client_feed, minter->started_ms);
    drop_what_has_no_room(minter);
    if (take_rotated(minter) && minter->lock != NULL)
        save_rotated(minter, on_saved_after_use);
    else
        finish(minter, &minter->failure);
}

static void ask_endpoint(km_minter *minter) {
    const km_secret_spec *spec = minter->supply.spec;
    KM_AUTO(km_grant_request_drop) km_grant_request grant;
    km_grant_request_write(spec, value_of(minter->client_secret), value_of(refresh_key_of(minter)), &grant);
    km_field fields[] = {
        {.name = KM_SLICE("content-type"), .value = KM_SLICE("application/x-www-form-urlencoded")},
        {.name = KM_SLICE("accept"), .value = KM_SLICE("application/json")},
        {.name = KM_SLICE("authorization"), .value = km_buffer_slice(&grant.authorization)},
    };
    KM_AUTO(km_free_drop) char *purpose = km_format("keymoat asks for a token for the secret %s", spec->name);
    km_fetch_request request = {
        .host = &spec->token_url->host,
        .port = spec->token_url->port,
        .is_tls = spec->token_url->is_tls,
        .method = KM_SLICE("POST"),
        .target = km_slice_of(spec->token_url->target),
        .fields = {fields, KM_COUNT(fields) - (km_buffer_len(&grant.authorization) == 0)},
        .body = km_buffer_slice(&grant.body),
        .purpose = purpose,
        .secret = spec->name,
        .timeout_ms = FETCH_TIMEOUT_MS,
        .max_answer_bytes = MAX_ANSWER_BYTES,
    };
    minter->fetch = km_fetch_start(minter->supply.run, &request, on_fetched, minter);
}

/* A lock serves one save, so the attempt starts over. */
static void on_saved_before_use(void *owner, const km_error *failure) {
    km_minter *minter = owner;
    if (!is_saved(minter, failure))
        return;
    unlock(minter);
    if (!km_run_is_stopped(minter->supply.run))
        km_defer(&minter->supply.run->worker->loop, KM_PHASE_WORK, &minter->job);
}

static void on_locked(void *owner, km_reading *reading, const km_error *failure) {
    km_minter *minter = owner;
    km_error err;
    if (failure != NULL ||
        km_failed(km_supply_claim_room(&minter->supply, reading->values, KM_COUNT(reading->values), &err))) {
        finish(minter, failure != NULL ? failure : &err);
        return;
    }
    note_stored(minter, reading);
    if (minter->is_rotated) /* an earlier save failed */
        save_rotated(minter, on_saved_before_use);
    else
        ask_endpoint(minter);
}

/* A refresh token in a file is read under its lock: another run may be about to spend what is there now. */
static void gather_credentials(km_job *job) {
    km_minter *minter = KM_OWNER(job, km_minter, job);
    km_waiter waiter = {job, minter->started_ms};
    bool needs_lock = minter->refresh_feed != NULL && km_feed_has_ordinary_file(minter->refresh_feed);
    km_flow flow = await_feed(minter->client_feed, waiter, &minter->failure);
    if (flow == KM_FLOW_NEXT && !needs_lock)
        flow = await_feed(minter->refresh_feed, waiter, &minter->failure);
    if (flow == KM_FLOW_REFUSE)
        finish(minter, &minter->failure);
    else if (flow == KM_FLOW_NEXT && needs_lock)
        minter->lock = km_token_lock_new(&minter->supply, on_locked, minter);
    else if (flow == KM_FLOW_NEXT)
        ask_endpoint(minter);
}

void km_minter_start(km_minter *minter) {
    km_loop *loop = &minter->supply.run->worker->loop;
    minter->started_ms = km_loop_now_ms(loop);
    minter->retry_after_ms = 0;
    minter->job.run = gather_credentials;
    km_defer(loop, KM_PHASE_WORK, &minter->job);
}

bool km_minter_is_busy(const km_minter *minter) {
    return minter->is_saving ||
           (minter->lock != NULL && minter->fetch != NULL && km_fetch_is_sent(minter->fetch));
}

void km_minter_drop(km_minter *minter) {
    km_job_cancel(&minter->job);
    if (minter->fetch != NULL)
        km_fetch_cancel(minter->fetch);
    unlock(minter);
    km_feed_free(minter->client_feed);
    km_feed_free(minter->refresh_feed);
    km_grant_drop(&minter->grant);
}

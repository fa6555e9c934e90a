#include "proxy/tokens/login.h"

#include <time.h>

#include "base/memory.h"
#include "proxy/supply/feed.h"
#include "proxy/tokens/expiry.h"
#include "rules/token_endpoint.h"

#define RENEW_ON_THE_HOST "renew it on the host: use the program that owns %s there, or log in with it again"

typedef struct {
    km_supply supply;
    km_feed *feed;
    km_key
        *keys[KM_SOURCE_MAX_ITEMS]; /* by the source's items: the access token, and then those never sent */
    uint64_t expiry_s;              /* or 0 */
    uint64_t taken_ms;
    bool has_warned; /* of this access token */
} login;

static login *login_of(const km_supply *supply) {
    return KM_OWNER(supply, login, supply);
}

static uint64_t find_expiry(const km_source *source, const km_reading *reading) {
    uint64_t expiry_s = km_expiry_of_token(reading->values[0]);
    for (size_t i = source->key_count; i < source->items.count && expiry_s == 0; i++)
        if (reading->values[i] != NULL)
            expiry_s = km_expiry_of_field(reading->values[i]);
    return expiry_s;
}

static KM_RESULT take(km_supply *supply, km_reading *reading, km_error *err) {
    (void)err;
    login *self = login_of(supply);
    const km_secret_spec *spec = supply->spec;
    km_keyring *keyring = &supply->run->keyring;
    self->expiry_s = find_expiry(&spec->from, reading);
    if (self->keys[0] == NULL) {
        self->keys[0] =
            km_keyring_add(keyring, spec, spec->name, spec->variables.items[0], km_reading_take(reading, 0));
    } else if (km_supply_renew(supply, self->keys[0], km_reading_take(reading, 0))) {
        self->taken_ms = km_loop_now_ms(&supply->run->worker->loop);
        self->has_warned = false;
    }
    km_supply_conceal_others(supply, &spec->from, reading, self->keys);
    return KM_OK;
}

static km_flow load(km_supply *supply, km_waiter waiter, km_error *err) {
    login *self = login_of(supply);
    if (self->feed == NULL)
        self->feed = km_feed_new(supply, &supply->spec->from, take);
    return km_feed_await(self->feed, waiter, err);
}

/* The program inside would hide the cause behind its retries, or ask for a login that can't be made there. */
static void warn_once(login *self, const char *trouble) {
    const km_secret_spec *spec = self->supply.spec;
    if (self->has_warned)
        return;
    self->has_warned = true;
    KM_AUTO(km_free_drop)
    char *message = km_format("secret %s: %s " RENEW_ON_THE_HOST, spec->name, trouble, spec->from.path);
    km_run_notice(self->supply.run, message);
}

static km_flow ready(km_supply *supply, const km_key *key, km_waiter waiter, km_error *err) {
    (void)key;
    static const char expired[] = "the login has expired;";
    login *self = login_of(supply);
    km_flow flow = km_feed_await(self->feed, waiter, err);
    if (flow != KM_FLOW_NEXT || self->expiry_s == 0 || (uint64_t)time(NULL) < self->expiry_s)
        return flow;
    warn_once(self, expired);
    km_error_set(err, KM_E_SECRET_UNAVAILABLE, "%s " RENEW_ON_THE_HOST, expired, supply->spec->from.path);
    return KM_FLOW_REFUSE;
}

static void on_rejected(km_supply *supply, const km_key *key, uint64_t since_ms) {
    (void)key;
    if (since_ms >= login_of(supply)->taken_ms)
        warn_once(login_of(supply), "a request with this login got a 401; if that goes on,");
}

static void drop(km_supply *supply) {
    km_feed_free(login_of(supply)->feed);
}

const km_supply_ops km_login_supply = {
    .size = sizeof(login), .load = load, .ready = ready, .on_rejected = on_rejected, .drop = drop};

static bool names_id_token(const char *pointer) {
    const char *name = strrchr(pointer, '/');
    return strcmp(name, "/id_token") == 0 || strcmp(name, "/idToken") == 0;
}

static bool find_fakes(const login *self, km_slice refresh_token, km_login_fakes *out) {
    const km_secret_spec *spec = self->supply.spec;
    *out = (km_login_fakes){0};
    for (size_t i = 0; i < spec->from.key_count; i++) {
        const km_key *key = self->keys[i];
        if (key == NULL)
            continue;
        if (i == 0)
            out->access_token = key->fake;
        else if (names_id_token(spec->from.items.items[i]))
            out->id_token = key->fake;
        else if (km_slice_eq(key->fake, refresh_token))
            out->refresh_token = key->fake;
    }
    return out->refresh_token.len > 0;
}

bool km_login_find(const km_run *run, const km_request_facts *request, km_slice refresh_token,
                   km_login_fakes *out) {
    for (const km_supply *supply = run->supplies; supply != NULL; supply = supply->next)
        if (km_is_login_refresh(supply->spec, request) && find_fakes(login_of(supply), refresh_token, out))
            return true;
    return false;
}

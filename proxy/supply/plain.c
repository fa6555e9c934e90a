/* The supplies that have one value from one source: an ordinary key, and the login of a proxy or judge. */
#include "proxy/secrets/base64.h"
#include "proxy/supply/feed.h"

typedef struct {
    km_supply supply;
    km_feed *feed;
    km_key *key;
} plain;

static KM_RESULT take_key(km_supply *supply, km_reading *reading, km_error *err) {
    (void)err;
    plain *self = (plain *)supply;
    const km_secret_spec *spec = supply->spec;
    km_secret *real = km_reading_take(reading, 0);
    if (self->key == NULL)
        self->key = km_keyring_add(&supply->run->keyring, spec, spec->name, spec->variables.items[0], real);
    else
        km_supply_renew(supply, self->key, real);
    km_supply_conceal_others(supply, &spec->from, reading, NULL);
    return KM_OK;
}

static KM_RESULT take_proxy_login(km_supply *supply, km_reading *reading, km_error *err) {
    plain *self = (plain *)supply;
    km_run *run = supply->run;
    KM_AUTO(km_buffer_drop) km_buffer pair = {0};
    km_secret_emit(reading->values[0], &pair);
    bool is_judges = supply->spec == run->policy->judge.auth;
    if (!km_slice_has(km_buffer_slice(&pair), ':')) {
        if (!is_judges)
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it must read USER:PASSWORD");
        km_buffer_add_byte(&pair, ':'); /* a token is the user */
    }
    km_secret *real = km_reading_take(reading, 0);
    if (self->key == NULL)
        self->key = km_keyring_conceal(&run->keyring, supply->spec, supply->spec->name, real);
    else if (!km_supply_renew(supply, self->key, real))
        return KM_OK;
    km_buffer *authorization = is_judges ? &run->judge_authorization : &run->proxy_authorization;
    km_buffer_drop(authorization);
    authorization->is_sensitive = true;
    km_buffer_add_text(authorization, "Basic ");
    km_base64_encode(km_buffer_slice(&pair), authorization);
    return KM_OK;
}

static km_flow load(km_supply *supply, km_waiter waiter, km_error *err) {
    plain *self = (plain *)supply;
    if (self->feed == NULL)
        self->feed = km_feed_new(supply, &supply->spec->from,
                                 supply->ops == &km_plain_supply ? take_key : take_proxy_login);
    return km_feed_await(self->feed, waiter, err);
}

static km_flow ready(km_supply *supply, const km_key *key, km_waiter waiter, km_error *err) {
    (void)key;
    return km_feed_await(((plain *)supply)->feed, waiter, err);
}

static void on_rejected(km_supply *supply, const km_key *key, uint64_t since_ms) {
    (void)key;
    km_feed_doubt(((plain *)supply)->feed, since_ms);
}

static void drop(km_supply *supply) {
    km_feed_free(((plain *)supply)->feed);
}

const km_supply_ops km_plain_supply = {sizeof(plain), load, ready, on_rejected, drop, NULL};
const km_supply_ops km_proxy_auth_supply = {sizeof(plain), load, ready, on_rejected, drop, NULL};

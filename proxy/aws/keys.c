#include "proxy/aws/keys.h"

#include <time.h>

#include "base/memory.h"
#include "proxy/supply/feed.h"

enum { MIN_ID_BYTES = 20 };

typedef struct {
    km_supply base;
    km_feed *feed;
    km_aws_keys keys;
} aws_supply;

void km_aws_add_passed(const km_task *task, km_strings *names) {
    for (size_t i = 0; i < task->secret_count; i++)
        if (task->secrets[i]->type == KM_SECRET_AWS) {
            km_strings_add(names, KM_SLICE("AWS_REGION"));
            km_strings_add(names, KM_SLICE("AWS_DEFAULT_REGION"));
        }
}

const km_aws_keys *km_aws_keys_of(const km_supply *supply) {
    return &((const aws_supply *)supply)->keys;
}

/* Clients and scanners know an id by its prefix, its length and its capitals. It only names the key: the
 * fake secret key has the bits that nobody can guess. */
char *km_aws_fake_id(const km_seed *seed, const char *name, km_secret_shape shape) {
    static const char base32[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    shape = (km_secret_shape){.prefix = strcmp(shape.prefix, "ASIA") == 0 ? "ASIA" : "AKIA",
                              .len = KM_MAX(shape.len, MIN_ID_BYTES)};
    char *fake = km_fake_make(seed, name, shape);
    for (size_t i = strlen(shape.prefix); i < shape.len; i++)
        fake[i] = base32[(uint8_t)fake[i] % (sizeof base32 - 1)];
    fake[shape.len] = '\0';
    return fake;
}

char *km_aws_key_name(const km_secret_spec *spec, size_t item) {
    return item == KM_AWS_KEY_ID ? km_strdup(spec->name)
                                 : km_format("%s/%s", spec->name, spec->variables.items[item]);
}

static km_key *add_id(km_supply *supply, const km_secret *real) {
    const km_secret_spec *spec = supply->spec;
    km_keyring *keyring = &supply->run->keyring;
    km_prefix room;
    KM_AUTO(km_free_drop)
    char *fake =
        km_aws_fake_id(keyring->seed, spec->name, km_keyring_shape(keyring, spec->name, real, &room));
    return km_keyring_add_fake(keyring, spec, spec->name, spec->variables.items[KM_AWS_KEY_ID],
                               km_slice_of(fake));
}

static void put(km_supply *supply, km_reading *reading, size_t item, km_key **key) {
    km_secret *real = km_reading_take(reading, item);
    if (*key != NULL) {
        km_supply_renew(supply, *key, real);
        return;
    }
    const char *variable = supply->spec->variables.items[item];
    KM_AUTO(km_free_drop) char *name = km_aws_key_name(supply->spec, item);
    *key = km_keyring_add(&supply->run->keyring, supply->spec, name, variable, real);
}

/* RFC 3339, as `credential_process` and `aws configure export-credentials` write it. */
static KM_RESULT note_expiry(aws_supply *supply, const km_secret *expiration, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_secret_emit(expiration, &text);
    struct tm parts = {0};
    const char *rest = strptime(km_buffer_text(&text), "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest == NULL || strptime(rest + strspn(rest, ".0123456789"), "%z", &parts) == NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "its Expiration is not a time such as 2026-01-01T09:30:00Z");
    long offset_s = parts.tm_gmtoff;
    time_t left_s = timegm(&parts) - offset_s - time(NULL);
    if (left_s <= 0)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "its credentials have expired; log in again");
    km_feed_expire_in(supply->feed, (uint64_t)left_s * 1000);
    return KM_OK;
}

static KM_RESULT take(km_supply *base, km_reading *reading, km_error *err) {
    aws_supply *supply = (aws_supply *)base;
    km_aws_keys *keys = &supply->keys;
    if (reading->values[KM_AWS_EXPIRATION] != NULL)
        KM_TRY(note_expiry(supply, reading->values[KM_AWS_EXPIRATION], err));
    if (keys->id == NULL)
        keys->id = add_id(base, reading->values[KM_AWS_KEY_ID]);
    put(base, reading, KM_AWS_KEY_ID, &keys->id);
    put(base, reading, KM_AWS_SECRET_KEY, &keys->secret);
    keys->has_token = reading->values[KM_AWS_SESSION_TOKEN] != NULL;
    if (keys->has_token)
        put(base, reading, KM_AWS_SESSION_TOKEN, &keys->token);
    return KM_OK;
}

static km_flow load(km_supply *base, km_waiter waiter, km_error *err) {
    aws_supply *supply = (aws_supply *)base;
    if (supply->feed == NULL)
        supply->feed = km_feed_new(base, &base->spec->from, take);
    return km_feed_await(supply->feed, waiter, err);
}

static km_flow ready(km_supply *base, const km_key *key, km_waiter waiter, km_error *err) {
    (void)key;
    return load(base, waiter, err);
}

static void on_rejected(km_supply *base, const km_key *key, uint64_t since_ms) {
    (void)key;
    km_feed_doubt(((aws_supply *)base)->feed, since_ms);
}

static void drop(km_supply *base) {
    km_feed_free(((aws_supply *)base)->feed);
}

const km_supply_ops km_aws_supply = {
    .size = sizeof(aws_supply), .load = load, .ready = ready, .on_rejected = on_rejected, .drop = drop};

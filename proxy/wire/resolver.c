#include "proxy/wire/resolver.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "proxy/wire/dns_client.h"

enum {
    MAX_NAMES = 1024,
    MIN_TTL_SECONDS = 1, /* also for failures; long enough for the waiting jobs to find the answer */
    MAX_TTL_SECONDS = 300,
    HOSTS_FILE_TTL_SECONDS = 5,
    /* Once one family has answered, how long the other may take. RFC 8305 suggests this. */
    OTHER_FAMILY_GRACE_MS = 50,
};

typedef struct cached_name cached_name;

typedef struct {
    km_dns_question question;
    cached_name *name;
    bool is_open;
    km_addresses addresses;
} family;

struct cached_name {
    km_resolver *resolver;
    km_host host;
    family v4, v6;
    const char *failure;
    uint64_t expires_ms;
    bool is_settled;
    km_queue waiting;
    km_timer *grace;
    UT_hash_handle hh;
};

struct km_resolver {
    km_loop *loop;
    km_dns_client *client;
    km_addresses servers; /* those that `client` asks */
    size_t open_questions;
    cached_name *names; /* oldest first */
};

km_resolver *km_resolver_new(km_loop *loop) {
    km_resolver *resolver = KM_NEW(km_resolver);
    resolver->loop = loop;
    return resolver;
}

static void forget(km_resolver *resolver, cached_name *name) {
    HASH_DEL(resolver->names, name);
    km_timer_free(name->grace);
    free(name);
}

void km_resolver_free(km_resolver *resolver) {
    km_dns_client_free(resolver->client);
    while (resolver->names != NULL)
        forget(resolver, resolver->names);
    free(resolver);
}

static uint64_t seconds_from_now(const km_resolver *resolver, uint32_t seconds) {
    return km_loop_now_ms(resolver->loop) + 1000 * (uint64_t)KM_MAX(seconds, MIN_TTL_SECONDS);
}

static void settle(void *owner) {
    cached_name *name = owner;
    km_timer_free(name->grace);
    name->grace = NULL;
    name->is_settled = true;
    bool has_addresses = name->v4.addresses.count + name->v6.addresses.count > 0;
    uint64_t soonest = seconds_from_now(name->resolver, 0);
    name->expires_ms = has_addresses ? KM_MAX(name->expires_ms, soonest) : soonest;
    km_queue_wake(&name->waiting, name->resolver->loop);
}

static void on_result(km_dns_question *question, const km_dns_result *result) {
    family *answered = KM_OWNER(question, family, question);
    cached_name *name = answered->name;
    answered->is_open = false;
    answered->addresses = result->addresses;
    name->resolver->open_questions--;
    if (result->failure == NULL)
        name->expires_ms = KM_MIN(name->expires_ms, seconds_from_now(name->resolver, result->ttl_seconds));
    else if (name->failure == NULL || answered == &name->v4)
        name->failure = result->failure;

    if (!name->v4.is_open && !name->v6.is_open) {
        settle(name);
    } else if (result->failure == NULL) {
        name->grace = km_timer_new(name->resolver->loop, settle, name);
        km_timer_start(name->grace, OTHER_FAMILY_GRACE_MS);
    }
}

/* A laptop's servers change when it moves. Open questions are left to finish with the old ones. */
static KM_RESULT prepare_client(km_resolver *resolver, const km_resolver_settings *settings, km_error *err) {
    bool is_current = resolver->servers.count == settings->servers.count &&
                      memcmp(resolver->servers.items, settings->servers.items,
                             settings->servers.count * sizeof(km_address)) == 0;
    if (resolver->client != NULL && (is_current || resolver->open_questions > 0))
        return KM_OK;
    km_dns_client_free(resolver->client);
    resolver->client = NULL;
    resolver->servers = settings->servers;
    return km_dns_client_new(resolver->loop, settings, &resolver->client, err);
}

static bool is_being_asked(const cached_name *name) {
    return name->v4.is_open || name->v6.is_open;
}

static KM_RESULT make_room(km_resolver *resolver, km_error *err) {
    if (HASH_COUNT(resolver->names) < MAX_NAMES)
        return KM_OK;
    for (cached_name *name = resolver->names; name != NULL; name = name->hh.next)
        if (!is_being_asked(name)) {
            forget(resolver, name);
            return KM_OK;
        }
    return km_fail(err, KM_E_RATE_LIMITED, "this run is at its limit of %d open name lookups", MAX_NAMES);
}

static void take_from_hosts_file(cached_name *name, const km_addresses *listed) {
    for (size_t i = 0; i < listed->count; i++)
        km_addresses_add(&(km_address_is_v4(&listed->items[i]) ? &name->v4 : &name->v6)->addresses,
                         &listed->items[i]);
    name->expires_ms = seconds_from_now(name->resolver, HOSTS_FILE_TTL_SECONDS);
    name->is_settled = true;
}

static void ask_servers(km_resolver *resolver, cached_name *name) {
    name->expires_ms = seconds_from_now(resolver, MAX_TTL_SECONDS);
    name->v4 = (family){.question = {on_result, false}, .name = name, .is_open = true};
    name->v6 = (family){.question = {on_result, true}, .name = name, .is_open = true};
    resolver->open_questions += 2;
    km_dns_ask(resolver->client, &name->host, &name->v4.question);
    km_dns_ask(resolver->client, &name->host, &name->v6.question);
}

static KM_RESULT look_up(km_resolver *resolver, const km_name_sources *sources, const km_host *host,
                         cached_name **out, km_error *err) {
    km_addresses listed = {0};
    km_hosts_file_find(sources->hosts_file, host, &listed);
    KM_TRY(make_room(resolver, err));
    if (listed.count == 0)
        KM_TRY(prepare_client(resolver, sources->settings, err));
    cached_name *name = KM_NEW(cached_name);
    name->resolver = resolver;
    name->host = *host;
    HASH_ADD_KEYPTR(hh, resolver->names, name->host.text, name->host.len, name);
    if (listed.count > 0)
        take_from_hosts_file(name, &listed);
    else
        ask_servers(resolver, name);
    *out = name;
    return KM_OK;
}

static void interleave(const km_addresses *first, const km_addresses *second, km_addresses *out) {
    out->count = 0;
    for (size_t i = 0; i < KM_MAX(first->count, second->count); i++) {
        if (i < first->count)
            km_addresses_add(out, &first->items[i]);
        if (i < second->count)
            km_addresses_add(out, &second->items[i]);
    }
}

km_resolve_state km_resolve(km_resolver *resolver, const km_name_sources *sources, const km_host *host,
                            km_job *job, km_addresses *out, km_error *err) {
    cached_name *name = NULL;
    HASH_FIND(hh, resolver->names, host->text, host->len, name);
    if (name != NULL && !is_being_asked(name) && km_loop_now_ms(resolver->loop) >= name->expires_ms) {
        forget(resolver, name);
        name = NULL;
    }
    if (name == NULL && km_failed(look_up(resolver, sources, host, &name, err)))
        return KM_RESOLVE_FAILED;
    if (!name->is_settled) {
        km_queue_add(&name->waiting, job);
        return KM_RESOLVE_WAIT;
    }
    interleave(&name->v4.addresses, &name->v6.addresses, out);
    if (out->count > 0)
        return KM_RESOLVE_DONE;
    km_error_set(err, KM_E_UPSTREAM_DNS, "cannot resolve %s: %s", host->text, name->failure);
    return KM_RESOLVE_FAILED;
}

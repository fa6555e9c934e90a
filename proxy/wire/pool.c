#include "proxy/wire/pool.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/wire/h1_client.h"
#include "proxy/wire/h2_client.h"
#include "proxy/wire/tls.h"

enum { SPARE_IDLE_LINKS = 256, MAX_UNUSED_ORIGINS = 256, CAPACITY_WORTH_A_WAIT = 16 };

typedef struct {
    char bytes[3 + KM_HOST_MAX];
    unsigned len;
} origin_key;

struct km_origin_entry {
    km_pool *pool;
    km_origin origin;
    origin_key key;
    SSL_SESSION *session;
    km_link *ready; /* most recently used first, as it is the least likely to have been closed */
    size_t holders;
    size_t coming; /* connections whose capacity is not yet known */
    bool is_worth_a_wait;
    km_queue waiting;
    km_origin_entry *prev, *next; /* among the unused ones, which are kept for their sessions */
    UT_hash_handle hh;
};

struct km_pool {
    km_share *share;
    X509_STORE *roots;
    SSL_CTX *tls;
    km_origin_entry *origins;
    km_origin_entry *unused; /* oldest first */
    size_t unused_count;
    km_link *idle; /* oldest first */
    size_t idle_count;
};

km_pool *km_pool_new(km_share *share, X509_STORE *roots) {
    km_pool *pool = KM_NEW(km_pool);
    pool->share = share;
    pool->roots = roots;
    return pool;
}

km_share *km_pool_share(const km_pool *pool) {
    return pool->share;
}

static void make_key(const km_origin *origin, origin_key *key) {
    memcpy(key->bytes, &origin->port, 2);
    key->bytes[2] = (char)(origin->version << 1 | origin->is_tls);
    memcpy(key->bytes + 3, origin->host.text, origin->host.len);
    key->len = 3U + origin->host.len;
}

static km_origin_entry *find_entry(km_pool *pool, const km_origin *origin) {
    origin_key key;
    make_key(origin, &key);
    km_origin_entry *entry = NULL;
    HASH_FIND(hh, pool->origins, key.bytes, key.len, entry);
    return entry;
}

static void forget_oldest_unused(km_pool *pool) {
    km_origin_entry *entry = pool->unused;
    DL_DELETE(pool->unused, entry);
    pool->unused_count--;
    HASH_DEL(pool->origins, entry);
    SSL_SESSION_free(entry->session);
    free(entry);
}

void km_pool_free(km_pool *pool) {
    while (pool->idle != NULL)
        pool->idle->close(pool->idle);
    while (pool->unused != NULL)
        forget_oldest_unused(pool);
    SSL_CTX_free(pool->tls);
    free(pool);
}

/* Idle connections give way long before they could keep out one that is needed. */
static void make_room(km_pool *pool) {
    const km_share *share = pool->share;
    while (pool->idle != NULL && share->sockets - share->client_sockets >= km_share_socket_limit(share) / 4)
        pool->idle->close(pool->idle);
}

km_origin_entry *km_pool_begin(km_pool *pool, const km_origin *origin) {
    make_room(pool);
    km_origin_entry *entry = find_entry(pool, origin);
    if (entry == NULL) {
        entry = KM_NEW(km_origin_entry);
        entry->pool = pool;
        entry->origin = *origin;
        entry->is_worth_a_wait = origin->version == (origin->is_tls ? KM_VERSION_ANY : KM_VERSION_HTTP2);
        make_key(origin, &entry->key);
        HASH_ADD_KEYPTR(hh, pool->origins, entry->key.bytes, entry->key.len, entry);
    } else if (entry->holders == 0) {
        DL_DELETE(pool->unused, entry);
        pool->unused_count--;
    }
    entry->holders++;
    entry->coming++;
    return entry;
}

static void release(km_origin_entry *entry) {
    km_pool *pool = entry->pool;
    if (--entry->holders > 0)
        return;
    DL_APPEND(pool->unused, entry);
    if (++pool->unused_count > MAX_UNUSED_ORIGINS)
        forget_oldest_unused(pool);
}

static void end_wait(km_origin_entry *entry, bool is_worth_a_wait) {
    entry->coming--;
    entry->is_worth_a_wait = is_worth_a_wait;
    km_queue_wake(&entry->waiting, entry->pool->share->loop);
}

/* After a failure each request tries for itself, or they would time out one after another. */
void km_pool_abandon(km_origin_entry *entry, bool has_failed) {
    end_wait(entry, entry->is_worth_a_wait && !has_failed);
    release(entry);
}

bool km_pool_await(km_pool *pool, const km_origin *origin, km_job *job) {
    km_origin_entry *entry = find_entry(pool, origin);
    if (entry == NULL || entry->coming == 0 || !entry->is_worth_a_wait)
        return false;
    km_queue_add(&entry->waiting, job);
    return true;
}

const km_origin *km_pool_origin(const km_origin_entry *entry) {
    return &entry->origin;
}

SSL *km_pool_new_tls(km_origin_entry *entry) {
    km_pool *pool = entry->pool;
    if (pool->tls == NULL)
        pool->tls = km_tls_client_context(pool->roots);
    return km_tls_connect(pool->tls, &entry->origin.host, entry->origin.version != KM_VERSION_HTTP1,
                          &entry->session);
}

km_link *km_pool_find(km_pool *pool, const km_origin *origin) {
    const km_origin_entry *entry = find_entry(pool, origin);
    return entry != NULL ? entry->ready : NULL;
}

static bool takes_requests(km_link_state state) {
    return state == KM_LINK_OPEN || state == KM_LINK_IDLE;
}

static bool is_idle(km_link_state state) {
    return state == KM_LINK_IDLE || state == KM_LINK_DOUBTFUL;
}

static void unlist(km_pool *pool, km_link *link) {
    if (takes_requests(link->state))
        DL_DELETE(link->origin->ready, link);
    if (is_idle(link->state)) {
        DL_DELETE2(pool->idle, link, prev_idle, next_idle);
        pool->idle_count--;
    }
}

/* Each client may want its link back in a moment. Without room for that, many would cost a handshake a
 * request. */
static void trim_idle(km_pool *pool) {
    if (pool->idle_count > KM_MAX(SPARE_IDLE_LINKS, pool->share->client_sockets))
        pool->idle->close(pool->idle);
}

static void on_link_state(km_link *link, km_link_state state) {
    km_pool *pool = link->origin->pool;
    unlist(pool, link);
    link->state = state;
    if (link->is_awaited && (link->capacity > 0 || state == KM_LINK_GONE)) {
        link->is_awaited = false;
        end_wait(link->origin, link->capacity >= CAPACITY_WORTH_A_WAIT);
    }
    if (state == KM_LINK_GONE)
        release(link->origin);
    if (takes_requests(state))
        DL_PREPEND(link->origin->ready, link);
    if (is_idle(state)) {
        DL_APPEND2(pool->idle, link, prev_idle, next_idle);
        pool->idle_count++;
        trim_idle(pool);
    }
}

km_link *km_pool_adopt(km_origin_entry *entry, km_stream *stream, const km_address *address) {
    const SSL *tls = km_stream_tls(stream);
    bool is_http2 = tls != NULL ? km_tls_chose_http2(tls) : entry->origin.version == KM_VERSION_HTTP2;
    km_link *link = (is_http2 ? km_h2_link_new : km_h1_link_new)(stream);
    link->on_state = on_link_state;
    link->origin = entry;
    link->address = *address;
    link->is_awaited = true;
    return link;
}

#include "ca/ca.h"

#include <openssl/x509.h>

#include "base/memory.h"
#include "ca/certificate.h"

#define uthash_fatal(message) km_out_of_memory()
#include <uthash.h>
#include <utlist.h>

enum {
    BACKDATE_S = KM_DAY_S, /* for a clock that is set back in mid-run */
    LEAF_LIFE_S = 7 * KM_DAY_S,
    LEAF_SERVED_S = LEAF_LIFE_S - KM_DAY_S, /* so that none is shown when it is about to end */
    MAX_LEAVES = 1024,
};

typedef struct cached_leaf {
    km_host host;
    X509 *certificate;
    km_validity served;
    UT_hash_handle hh;
    struct cached_leaf *prev, *next;
} cached_leaf;

struct km_ca {
    km_issuer issuer;
    km_validity validity;
    km_key_pair leaf_keys; /* made for the first leaf: many runs need none */
    cached_leaf *by_host;
    cached_leaf *by_use; /* the longest unused first */
};

static KM_RESULT hand_out(km_ca *ca, km_status status, km_ca **out) {
    if (km_failed(status))
        km_ca_free(ca);
    else
        *out = ca;
    return status;
}

KM_RESULT km_ca_new(const char *label, time_t now, km_ca **out, km_error *err) {
    km_ca *ca = KM_NEW(km_ca);
    ca->validity = km_ca_validity_from(now);
    return hand_out(ca, km_issuer_make(label, ca->validity, &ca->issuer, err), out);
}

KM_RESULT km_ca_from_lasting(const km_lasting_ca *lasting, km_ca **out, km_error *err) {
    km_ca *ca = KM_NEW(km_ca);
    ca->validity = lasting->validity;
    return hand_out(ca, km_issuer_share(lasting->certificate, lasting->key, &ca->issuer, err), out);
}

static void evict_oldest(km_ca *ca) {
    cached_leaf *oldest = ca->by_use;
    HASH_DELETE(hh, ca->by_host, oldest);
    DL_DELETE(ca->by_use, oldest);
    X509_free(oldest->certificate);
    free(oldest);
}

void km_ca_free(km_ca *ca) {
    if (ca == NULL)
        return;
    while (ca->by_host != NULL)
        evict_oldest(ca);
    km_key_pair_drop(&ca->leaf_keys);
    km_issuer_drop(&ca->issuer);
    free(ca);
}

X509 *km_ca_certificate(const km_ca *ca) {
    return ca->issuer.certificate;
}

static bool covers(km_validity validity, time_t now) {
    return validity.start <= now && now < validity.end;
}

/* The host's place in the cache, now the last to be evicted. A new one has no certificate yet. */
static cached_leaf *place_for(km_ca *ca, const km_host *host) {
    cached_leaf *leaf = NULL;
    HASH_FIND(hh, ca->by_host, host->text, host->len, leaf);
    if (leaf != NULL) {
        DL_DELETE(ca->by_use, leaf);
    } else {
        if (HASH_COUNT(ca->by_host) == MAX_LEAVES)
            evict_oldest(ca);
        leaf = KM_NEW(cached_leaf);
        leaf->host = *host;
        HASH_ADD_KEYPTR(hh, ca->by_host, leaf->host.text, leaf->host.len, leaf);
    }
    DL_APPEND(ca->by_use, leaf);
    return leaf;
}

static KM_RESULT renew(km_ca *ca, cached_leaf *leaf, time_t now, km_error *err) {
    if (ca->leaf_keys.private_key == NULL)
        KM_TRY(km_key_pair_make(ca->issuer.sha256, &ca->leaf_keys, err));
    km_validity validity = {KM_MAX(now - BACKDATE_S, ca->validity.start),
                            KM_MIN(now + LEAF_LIFE_S, ca->validity.end)};
    X509 *certificate = NULL;
    KM_TRY(km_issuer_mint(&ca->issuer, &leaf->host, &ca->leaf_keys, validity, &certificate, err));
    X509_free(leaf->certificate);
    leaf->certificate = certificate;
    leaf->served = (km_validity){validity.start, now + LEAF_SERVED_S};
    return KM_OK;
}

KM_RESULT km_ca_leaf(km_ca *ca, const km_host *host, time_t now, km_leaf *out, km_error *err) {
    if (!covers(ca->validity, now))
        return km_fail(err, KM_E_SYSTEM,
                       "the run's CA is not valid at this time: check the clock, or renew the CA");
    cached_leaf *leaf = place_for(ca, host);
    if (!covers(leaf->served, now))
        KM_TRY(renew(ca, leaf, now, err));
    *out = (km_leaf){leaf->certificate, ca->leaf_keys.private_key};
    return KM_OK;
}

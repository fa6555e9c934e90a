#include "ca/roots.h"

#include <openssl/x509.h>
#include <pthread.h>
#include <unistd.h>
#include <utlist.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "ca/bundle.h"
#include "ca/failure.h"

typedef struct waiting_root {
    km_bundle_entry entry;
    X509_NAME *subject;
    struct waiting_root *prev, *next;
} waiting_root;

/* What a store has been given but has not parsed. The store owns it. */
typedef struct {
    pthread_mutex_t lock;
    km_buffer unindexed_pem;
    waiting_root *waiting;
} lazy_roots;

static pthread_once_t slot_once = PTHREAD_ONCE_INIT;
static int slot; /* of the lazy_roots in a store's extra data */

const char *km_roots_system_path(void) {
    static const char *const paths[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Alpine */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", /* openSUSE */
        "/etc/ssl/cert.pem",
    };
    for (size_t i = 0; i < KM_COUNT(paths); i++)
        if (access(paths[i], F_OK) == 0)
            return paths[i];
    return NULL;
}

X509_STORE *km_roots_new(void) {
    return km_must(X509_STORE_new());
}

static bool add_entry(X509_STORE *store, const km_bundle_entry *entry) {
    X509 *certificate = km_bundle_entry_parse(entry);
    bool ok = certificate != NULL && X509_STORE_add_cert(store, certificate);
    X509_free(certificate);
    return ok;
}

static KM_RESULT fail_as_empty(const char *what, km_error *err) {
    return km_fail(err, KM_E_SYSTEM, "%s holds no certificate in PEM form (-----BEGIN CERTIFICATE-----)",
                   what);
}

KM_RESULT km_roots_add(X509_STORE *store, km_slice pem, const char *what, km_error *err) {
    for (size_t count = 0;; count++) {
        KM_AUTO(km_bundle_entry_drop) km_bundle_entry entry = {0};
        km_bundle_step step = km_bundle_next(&pem, &entry);
        if (step == KM_BUNDLE_END)
            return count > 0 ? KM_OK : fail_as_empty(what, err);
        if (step == KM_BUNDLE_DAMAGED || !add_entry(store, &entry))
            return km_fail_openssl(err, "certificate %zu of %s is damaged", count + 1, what);
    }
}

/* NULL at the end. A damaged certificate is passed over, and so is not trusted. */
static waiting_root *next_root(km_slice *pem) {
    km_bundle_entry entry = {0};
    for (km_bundle_step step; (step = km_bundle_next(pem, &entry)) != KM_BUNDLE_END;) {
        X509_NAME *subject = step == KM_BUNDLE_ENTRY ? km_bundle_entry_subject(&entry) : NULL;
        if (subject != NULL) {
            waiting_root *root = KM_NEW(waiting_root);
            *root = (waiting_root){.entry = entry, .subject = subject};
            return root;
        }
        km_bundle_entry_drop(&entry);
    }
    return NULL;
}

static void free_root(waiting_root *root) {
    km_bundle_entry_drop(&root->entry);
    X509_NAME_free(root->subject);
    free(root);
}

static void index_roots(lazy_roots *lazy) {
    km_slice pem = km_buffer_slice(&lazy->unindexed_pem);
    for (waiting_root *root = next_root(&pem); root != NULL; root = next_root(&pem))
        DL_APPEND(lazy->waiting, root);
    km_buffer_drop(&lazy->unindexed_pem);
}

/* When this returns, the store has every certificate of that subject, whichever thread added them. */
static void load_subject(X509_STORE *store, const X509_NAME *subject) {
    lazy_roots *lazy = X509_STORE_get_ex_data(store, slot);
    pthread_mutex_lock(&lazy->lock);
    ERR_set_mark();
    index_roots(lazy);
    waiting_root *root = NULL;
    waiting_root *following = NULL;
    DL_FOREACH_SAFE(lazy->waiting, root, following)
        if (X509_NAME_cmp(root->subject, subject) == 0) {
            add_entry(store, &root->entry);
            DL_DELETE(lazy->waiting, root);
            free_root(root);
        }
    ERR_pop_to_mark();
    pthread_mutex_unlock(&lazy->lock);
}

/* A verification reaches the store through these two. An X509_LOOKUP would not do: OpenSSL skips it once the
 * store has any certificate of the subject, as when km_roots_add gave one or another thread is part-way. */
static int on_get_issuer(X509 **issuer, X509_STORE_CTX *context, X509 *certificate) {
    load_subject(X509_STORE_CTX_get0_store(context), X509_get_issuer_name(certificate));
    return X509_STORE_CTX_get1_issuer(issuer, context, certificate);
}

static STACK_OF(X509) * on_lookup_certificates(X509_STORE_CTX *context, const X509_NAME *subject) {
    load_subject(X509_STORE_CTX_get0_store(context), subject);
    return X509_STORE_CTX_get1_certs(context, subject);
}

static void on_store_freed(void *store, void *data, CRYPTO_EX_DATA *all, int index, long number,
                           void *pointer) {
    (void)store, (void)all, (void)index, (void)number, (void)pointer;
    lazy_roots *lazy = data;
    if (lazy == NULL)
        return;
    waiting_root *root = NULL;
    waiting_root *following = NULL;
    DL_FOREACH_SAFE(lazy->waiting, root, following)
        free_root(root);
    km_buffer_drop(&lazy->unindexed_pem);
    pthread_mutex_destroy(&lazy->lock);
    free(lazy);
}

static void claim_slot(void) {
    slot = X509_STORE_get_ex_new_index(0, NULL, NULL, NULL, on_store_freed);
    if (slot < 0)
        km_out_of_memory();
}

static lazy_roots *lazy_roots_of(X509_STORE *store) {
    pthread_once(&slot_once, claim_slot);
    lazy_roots *lazy = X509_STORE_get_ex_data(store, slot);
    if (lazy != NULL)
        return lazy;
    lazy = KM_NEW(lazy_roots);
    pthread_mutex_init(&lazy->lock, NULL);
    if (!X509_STORE_set_ex_data(store, slot, lazy))
        km_out_of_memory();
    X509_STORE_set_get_issuer(store, on_get_issuer);
    X509_STORE_set_lookup_certs(store, on_lookup_certificates);
    return lazy;
}

KM_RESULT km_roots_add_lazily(X509_STORE *store, km_slice pem, const char *what, km_error *err) {
    km_slice rest = pem;
    waiting_root *first = next_root(&rest);
    ERR_clear_error();
    if (first == NULL)
        return fail_as_empty(what, err);
    free_root(first);
    lazy_roots *lazy = lazy_roots_of(store);
    pthread_mutex_lock(&lazy->lock);
    km_buffer_reserve(&lazy->unindexed_pem, pem.len + 1);
    km_buffer_add(&lazy->unindexed_pem, pem);
    km_buffer_add_byte(&lazy->unindexed_pem, '\n'); /* another bundle may follow */
    pthread_mutex_unlock(&lazy->lock);
    return KM_OK;
}

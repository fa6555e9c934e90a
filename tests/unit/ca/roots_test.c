#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>

#include "base/file.h"
#include "ca/roots.h"
#include "tests/unit/ca/rig.h"

#define NOT_DER "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n"
#define CUT_SHORT "-----BEGIN CERTIFICATE-----\nMAMC\n"
#define OTHER_KIND "-----BEGIN X509 CRL-----\nMAMCAQE=\n-----END X509 CRL-----\n"

enum { PLAIN, TWIN, OTHER_TWIN, TRUSTED, REJECTED, FOR_MAIL, ABSENT, CA_COUNT };

static struct {
    km_buffer pem;
    X509 *leaf;
} cas[CA_COUNT];
static km_buffer bundle;

static int make_cas(void **state) {
    static const char *const labels[] = {"plain", "twin", "twin", "trusted", "rejected", "mail", "absent"};
    (void)state;
    for (int i = 0; i < CA_COUNT; i++) {
        km_ca *ca = rig_ca(labels[i]);
        X509 *root = rig_reparse(km_ca_certificate(ca));
        if (i == TRUSTED || i == FOR_MAIL)
            X509_add1_trust_object(root, OBJ_nid2obj(i == TRUSTED ? NID_server_auth : NID_email_protect));
        if (i == REJECTED)
            X509_add1_reject_object(root, OBJ_nid2obj(NID_server_auth));
        BIO *memory = BIO_new(BIO_s_mem());
        assert_true(i < TRUSTED ? PEM_write_bio_X509(memory, root) : PEM_write_bio_X509_AUX(memory, root));
        char *text = NULL;
        size_t len = (size_t)BIO_get_mem_data(memory, &text);
        km_buffer_add(&cas[i].pem, (km_slice){text, len});
        if (i != ABSENT)
            km_buffer_format(&bundle, "# %s\n%s" OTHER_KIND, labels[i], km_buffer_text(&cas[i].pem));
        cas[i].leaf = rig_reparse(rig_leaf(ca, "api.example.test", NOW).certificate);
        BIO_free(memory);
        X509_free(root);
        km_ca_free(ca);
    }
    return 0;
}

static int free_cas(void **state) {
    (void)state;
    for (int i = 0; i < CA_COUNT; i++) {
        km_buffer_drop(&cas[i].pem);
        X509_free(cas[i].leaf);
    }
    km_buffer_drop(&bundle);
    return 0;
}

static X509_STORE *add(X509_STORE *store, const km_buffer *pem, bool is_lazy) {
    km_error err = {0};
    if (km_failed((is_lazy ? km_roots_add_lazily : km_roots_add)(store, km_buffer_slice(pem), "it", &err)))
        fail_msg("%s", err.reason);
    return store;
}

static int verify(X509_STORE *store, int ca) {
    return rig_verify(store, cas[ca].leaf, NOW, 0);
}

static int parsed_count(X509_STORE *store) {
    return sk_X509_OBJECT_num(X509_STORE_get0_objects(store));
}

static void lazy_and_full_stores_agree(void **state) {
    static const int expected[CA_COUNT] = {[REJECTED] = X509_V_ERR_CERT_REJECTED,
                                           [FOR_MAIL] = X509_V_ERR_CERT_REJECTED,
                                           [ABSENT] = X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY};
    (void)state;
    for (int is_lazy = 0; is_lazy <= 1; is_lazy++) {
        X509_STORE *store = add(km_roots_new(), &bundle, is_lazy);
        for (int i = 0; i < 2 * CA_COUNT; i++)
            assert_int_equal(verify(store, i % CA_COUNT), expected[i % CA_COUNT]);
        X509_STORE_free(store);
    }
}

static void only_the_subject_asked_for_is_parsed(void **state) {
    (void)state;
    X509_STORE *store = add(km_roots_new(), &bundle, true);
    assert_int_equal(parsed_count(store), 0);
    assert_int_equal(verify(store, OTHER_TWIN), X509_V_OK);
    assert_int_equal(parsed_count(store), 2);
    X509_STORE_free(store);
}

static void added_root_does_not_hide_a_lazy_one_of_its_name(void **state) {
    (void)state;
    X509_STORE *store = add(km_roots_new(), &cas[TWIN].pem, true);
    add(add(store, &cas[OTHER_TWIN].pem, false), &cas[PLAIN].pem, true);
    for (int i = PLAIN; i <= OTHER_TWIN; i++)
        assert_int_equal(verify(store, i), X509_V_OK);
    X509_STORE_free(store);
}

static void *verify_twins(void *store) {
    return verify(store, OTHER_TWIN) == X509_V_OK && verify(store, TWIN) == X509_V_OK ? store : NULL;
}

static void threads_may_share_a_lazy_store(void **state) {
    (void)state;
    for (int round = 0; round < 25; round++) {
        X509_STORE *store = add(km_roots_new(), &bundle, true);
        pthread_t threads[4];
        for (size_t i = 0; i < KM_COUNT(threads); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, verify_twins, store), 0);
        for (size_t i = 0; i < KM_COUNT(threads); i++) {
            void *result = NULL;
            pthread_join(threads[i], &result);
            assert_non_null(result);
        }
        X509_STORE_free(store);
    }
}

static void bundle_without_a_certificate_is_refused(void **state) {
    static const char *const bundles[] = {"", "text\n", OTHER_KIND, NOT_DER, CUT_SHORT};
    (void)state;
    X509_STORE *store = km_roots_new();
    for (size_t i = 0; i < 2 * KM_COUNT(bundles); i++) {
        km_error err = {0};
        km_slice pem = km_slice_of(bundles[i / 2]);
        assert_true(km_failed((i % 2 ? km_roots_add : km_roots_add_lazily)(store, pem, "corp.pem", &err)));
        assert_non_null(strstr(err.reason, "corp.pem"));
        assert_int_equal(ERR_peek_error(), 0);
    }
    X509_STORE_free(store);
}

static void damage_is_an_error_when_parsed_now_and_is_passed_over_when_lazy(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer pem = {0};
    km_buffer_format(&pem, "\xef\xbb\xbf%s" NOT_DER CUT_SHORT "%s", km_buffer_text(&cas[PLAIN].pem),
                     km_buffer_text(&cas[TWIN].pem));
    X509_STORE *store = add(km_roots_new(), &pem, true);
    assert_int_equal(verify(store, TWIN), X509_V_OK);
    assert_int_equal(verify(store, PLAIN), X509_V_OK);
    assert_int_equal(ERR_peek_error(), 0);
    km_error err = {0};
    assert_true(km_failed(km_roots_add(store, km_buffer_slice(&pem), "corp.pem", &err)));
    assert_non_null(strstr(err.reason, "certificate 2 of corp.pem is damaged"));
    X509_STORE_free(store);
}

static void system_bundle_verifies_as_when_openssl_loads_it(void **state) {
    (void)state;
    const char *path = km_roots_system_path();
    if (path == NULL) {
        print_message("skipped: this system has no bundle of roots\n");
        skip();
    }
    KM_AUTO(km_buffer_drop) km_buffer pem = {0};
    km_error err = {0};
    assert_false(km_failed(km_file_read(path, "the bundle", KM_MIB(16), &pem, &err)));
    X509_STORE *lazy = add(km_roots_new(), &pem, true);
    X509_STORE *full = km_roots_new();
    assert_true(X509_STORE_load_file(full, path));
    STACK_OF(X509) *roots = X509_STORE_get1_all_certs(full);
    for (int i = 0; i < sk_X509_num(roots); i++)
        assert_int_equal(rig_verify(lazy, sk_X509_value(roots, i), NOW, X509_V_FLAG_PARTIAL_CHAIN),
                         rig_verify(full, sk_X509_value(roots, i), NOW, X509_V_FLAG_PARTIAL_CHAIN));
    assert_int_equal(parsed_count(lazy), parsed_count(full));
    sk_X509_pop_free(roots, X509_free);
    X509_STORE_free(lazy);
    X509_STORE_free(full);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lazy_and_full_stores_agree),
        cmocka_unit_test(only_the_subject_asked_for_is_parsed),
        cmocka_unit_test(added_root_does_not_hide_a_lazy_one_of_its_name),
        cmocka_unit_test(threads_may_share_a_lazy_store),
        cmocka_unit_test(bundle_without_a_certificate_is_refused),
        cmocka_unit_test(damage_is_an_error_when_parsed_now_and_is_passed_over_when_lazy),
        cmocka_unit_test(system_bundle_verifies_as_when_openssl_loads_it),
    };
    return cmocka_run_group_tests(tests, make_cas, free_cas);
}

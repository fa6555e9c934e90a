#include <openssl/ssl.h>

#include "ca/roots.h"
#include "tests/unit/ca/rig.h"

#define LONG_NAME "a-label-of-thirty-three-character.a-label-of-thirty-three-character.example.test"

static int make_ca(void **state) {
    *state = rig_ca("5f2c9a1e7b3d4c60");
    return 0;
}

static int free_ca(void **state) {
    km_ca_free(*state);
    return 0;
}

static X509_STORE *store_of(const km_ca *ca) {
    X509_STORE *store = km_roots_new();
    X509 *root = rig_reparse(km_ca_certificate(ca));
    assert_true(X509_STORE_add_cert(store, root));
    X509_free(root);
    return store;
}

static int verify_strictly(const km_ca *ca, X509 *leaf, time_t now) {
    X509_STORE *store = store_of(ca);
    X509 *received = rig_reparse(leaf);
    int result = rig_verify(store, received, now, X509_V_FLAG_X509_STRICT | X509_V_FLAG_CHECK_SS_SIGNATURE);
    X509_free(received);
    X509_STORE_free(store);
    return result;
}

static bool is_critical(const X509 *certificate, int nid) {
    int index = X509_get_ext_by_NID(certificate, nid, -1);
    assert_true(index >= 0);
    return X509_EXTENSION_get_critical(X509_get_ext(certificate, index));
}

static void ca_may_sign_only_leaves(void **state) {
    X509 *root = rig_reparse(km_ca_certificate(*state));
    assert_int_equal(X509_check_ca(root), 1);
    assert_int_equal(X509_get_pathlen(root), 0);
    assert_int_equal(X509_get_key_usage(root), KU_KEY_CERT_SIGN);
    assert_true(is_critical(root, NID_basic_constraints));
    assert_true(is_critical(root, NID_key_usage));
    X509_free(root);
}

static void leaf_passes_strict_checks_and_names_its_issuers_key(void **state) {
    X509 *leaf = rig_leaf(*state, "api.example.test", NOW).certificate;
    assert_int_equal(verify_strictly(*state, leaf, NOW), X509_V_OK);
    const ASN1_OCTET_STRING *ca_id = X509_get0_subject_key_id(km_ca_certificate(*state));
    assert_int_equal(ASN1_OCTET_STRING_cmp(X509_get0_authority_key_id(leaf), ca_id), 0);
    assert_int_not_equal(ASN1_OCTET_STRING_cmp(X509_get0_subject_key_id(leaf), ca_id), 0);
    assert_int_equal(X509_check_ca(leaf), 0);
    assert_int_equal(X509_get_extended_key_usage(leaf), XKU_SSL_SERVER);
    assert_false(is_critical(leaf, NID_subject_alt_name));

    km_ca *other = rig_ca("a label that is far longer than the sixty-four characters of a common name");
    assert_int_not_equal(verify_strictly(other, leaf, NOW), X509_V_OK);
    km_ca_free(other);
}

static void long_name_is_only_in_a_critical_san(void **state) {
    assert_int_equal(strlen(LONG_NAME), 80);
    X509 *leaf = rig_leaf(*state, LONG_NAME, NOW).certificate;
    assert_int_equal(verify_strictly(*state, leaf, NOW), X509_V_OK);
    assert_int_equal(X509_NAME_entry_count(X509_get_subject_name(leaf)), 0);
    assert_true(is_critical(leaf, NID_subject_alt_name));
    assert_int_equal(X509_check_host(leaf, LONG_NAME, 0, 0, NULL), 1);
}

static void address_is_an_ip_san(void **state) {
    static const char *const addresses[] = {"203.0.113.7", "2001:db8::7"};
    for (size_t i = 0; i < KM_COUNT(addresses); i++) {
        X509 *leaf = rig_leaf(*state, addresses[i], NOW).certificate;
        assert_int_equal(verify_strictly(*state, leaf, NOW), X509_V_OK);
        assert_int_equal(X509_check_ip_asc(leaf, addresses[i], 0), 1);
        assert_int_equal(X509_check_host(leaf, addresses[i], 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL),
                         0);
    }
}

static void leaves_share_one_key_that_is_not_the_cas(void **state) {
    EVP_PKEY *key = rig_leaf(*state, "a.example.test", NOW).key;
    assert_ptr_equal(rig_leaf(*state, "b.example.test", NOW).key, key);
    assert_int_equal(EVP_PKEY_eq(X509_get0_pubkey(km_ca_certificate(*state)), key), 0);
    char curve[32];
    assert_true(EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL));
    assert_string_equal(curve, SN_X9_62_prime256v1);
}

static uint64_t serial_start(km_ca *ca, int host_number, time_t now) {
    char host[32];
    snprintf(host, sizeof host, "h%d.example.test", host_number);
    const ASN1_INTEGER *serial = X509_get0_serialNumber(rig_leaf(ca, host, now).certificate);
    const unsigned char *bytes = ASN1_STRING_get0_data(serial);
    assert_int_equal(ASN1_STRING_type(serial), V_ASN1_INTEGER);
    assert_in_range(ASN1_STRING_length(serial), 8, 20);
    assert_in_range(bytes[0], 1, 0x7f);
    uint64_t start = 0;
    memcpy(&start, bytes, sizeof start);
    return start;
}

static void serials_are_distinct_and_the_longest_unused_leaf_is_evicted(void **state) {
    static uint64_t serials[1024];
    for (int i = 0; i < 1024; i++) {
        serials[i] = serial_start(*state, i, NOW);
        for (int earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(serials[earlier], serials[i]);
    }
    assert_int_equal(serial_start(*state, 0, NOW), serials[0]);
    serial_start(*state, 1024, NOW);
    assert_int_equal(serial_start(*state, 0, NOW), serials[0]);
    assert_int_equal(serial_start(*state, 2, NOW), serials[2]);
    assert_int_not_equal(serial_start(*state, 1, NOW), serials[1]);
}

static void leaf_is_valid_wherever_the_clock_moves(void **state) {
    static const time_t days[] = {0, 5, 6, 7, 30, 2, 3650};
    for (size_t i = 0; i < KM_COUNT(days); i++) {
        time_t now = NOW + days[i] * DAY;
        X509 *leaf = rig_leaf(*state, "api.example.test", now).certificate;
        assert_int_equal(verify_strictly(*state, leaf, now), X509_V_OK);
        assert_int_equal(verify_strictly(*state, leaf, now - DAY / 2), X509_V_OK);
        assert_int_equal(verify_strictly(*state, leaf, now + DAY / 2), X509_V_OK);
        assert_int_equal(verify_strictly(*state, leaf, now + 8L * DAY), X509_V_ERR_CERT_HAS_EXPIRED);
        assert_true(
            ASN1_TIME_compare(X509_get0_notAfter(leaf), X509_get0_notAfter(km_ca_certificate(*state))) <= 0);
    }
}

static void expired_ca_mints_nothing(void **state) {
    km_host host;
    km_leaf leaf;
    km_error err = {0};
    assert_true(km_host_parse(KM_SLICE("api.example.test"), &host));
    assert_true(km_failed(km_ca_leaf(*state, &host, NOW + 3700L * DAY, &leaf, &err)));
    assert_non_null(strstr(err.reason, "clock"));
}

static SSL *new_client(const km_ca *ca, const char *host, int version) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_cert_store(context, store_of(ca));
    SSL *client = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_verify(client, SSL_VERIFY_PEER, NULL);
    assert_true(SSL_set_max_proto_version(client, version) && SSL_set1_host(client, host));
    X509_VERIFY_PARAM_set_flags(SSL_get0_param(client), X509_V_FLAG_X509_STRICT);
    X509_VERIFY_PARAM_set_time(SSL_get0_param(client), NOW);
    return client;
}

static bool shakes_hands(SSL *client, km_leaf leaf, bool sets_both_at_once) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL *server = SSL_new(context);
    if (sets_both_at_once)
        assert_true(SSL_use_cert_and_key(server, leaf.certificate, leaf.key, NULL, 1));
    else
        assert_true(SSL_use_certificate(server, leaf.certificate) && SSL_use_PrivateKey(server, leaf.key));
    BIO *near = NULL;
    BIO *far = NULL;
    assert_true(BIO_new_bio_pair(&near, 0, &far, 0));
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    for (int flight = 0; flight < 4; flight++) {
        SSL_connect(client);
        SSL_accept(server);
    }
    bool is_done = SSL_is_init_finished(client) && SSL_is_init_finished(server);
    SSL_free(client);
    SSL_free(server);
    SSL_CTX_free(context);
    return is_done;
}

static void leaf_serves_a_real_handshake(void **state) {
    static const char *const hosts[] = {"api.example.test", LONG_NAME, "203.0.113.7"};
    for (size_t i = 0; i < KM_COUNT(hosts); i++) {
        km_leaf leaf = rig_leaf(*state, hosts[i], NOW);
        for (int version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
            assert_true(shakes_hands(new_client(*state, hosts[i], version), leaf, true));
            assert_true(shakes_hands(new_client(*state, hosts[i], version), leaf, false));
            assert_false(shakes_hands(new_client(*state, "other.example.test", version), leaf, true));
        }
    }
}

#define WITH_CA(test) cmocka_unit_test_setup_teardown(test, make_ca, free_ca)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_CA(ca_may_sign_only_leaves),
        WITH_CA(leaf_passes_strict_checks_and_names_its_issuers_key),
        WITH_CA(long_name_is_only_in_a_critical_san),
        WITH_CA(address_is_an_ip_san),
        WITH_CA(leaves_share_one_key_that_is_not_the_cas),
        WITH_CA(serials_are_distinct_and_the_longest_unused_leaf_is_evicted),
        WITH_CA(leaf_is_valid_wherever_the_clock_moves),
        WITH_CA(expired_ca_mints_nothing),
        WITH_CA(leaf_serves_a_real_handshake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

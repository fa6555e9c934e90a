#include <openssl/pem.h>

#include "base/file.h"
#include "ca/folder.h"
#include "tests/unit/ca/rig.h"

#define LASTING KM_AUTO(km_lasting_ca_drop) km_lasting_ca
#define FILES KM_AUTO(km_ca_files_drop) km_ca_files

static km_ca_files read_sample(void) {
    km_ca_files files = {0};
    km_error err;
    if (km_failed(km_file_read("tests/samples/ca-v1/ca.pem", "it", KM_MIB(1), &files.certificate, &err)) ||
        km_failed(km_file_read("tests/samples/ca-v1/ca.key", "it", KM_MIB(1), &files.key, &err)))
        fail_msg("%s", err.reason);
    return files;
}

static km_status parse(const km_ca_files *files, time_t now, km_lasting_ca **out, km_error *err) {
    return km_lasting_ca_parse("d", km_buffer_slice(&files->certificate), km_buffer_slice(&files->key), now,
                               out, err);
}

static km_lasting_ca *accepted(const km_ca_files *files) {
    km_lasting_ca *ca = NULL;
    km_error err;
    if (km_failed(parse(files, NOW, &ca, &err)))
        fail_msg("%s", err.reason);
    return ca;
}

static void assert_refused(const km_ca_files *files, time_t now, const char *cause) {
    LASTING *ca = NULL;
    km_error err = {0};
    if (!km_failed(parse(files, now, &ca, &err)) || strstr(err.reason, cause) == NULL)
        fail_msg("wanted \"%s\", got \"%s\"", cause, err.reason);
}

/* Frees `memory`. */
static void replace(km_buffer *file, BIO *memory) {
    char *text = NULL;
    long len = BIO_get_mem_data(memory, &text);
    km_buffer_clear(file);
    km_buffer_add(file, (km_slice){text, (size_t)len});
    BIO_free(memory);
}

static void put_key(km_ca_files *files, const EVP_PKEY *key, const EVP_CIPHER *cipher) {
    BIO *memory = BIO_new(BIO_s_mem());
    assert_true(
        PEM_write_bio_PrivateKey_traditional(memory, key, cipher, NULL, 0, NULL, (void *)"passphrase"));
    replace(&files->key, memory);
}

static void put_certificate(km_ca_files *files, const X509 *certificate) {
    BIO *memory = BIO_new(BIO_s_mem());
    assert_true(PEM_write_bio_X509(memory, certificate));
    replace(&files->certificate, memory);
}

static void the_released_sample_signs_leaves_that_end_with_it(void **state) {
    (void)state;
    FILES files = read_sample();
    LASTING *lasting = accepted(&files);
    km_ca *ca = NULL;
    km_error err;
    assert_false(km_failed(km_ca_from_lasting(lasting, &ca, &err)));
    X509_STORE *store = X509_STORE_new();
    X509_STORE_add_cert(store, lasting->certificate);
    time_t last_day = lasting->validity.end - DAY;
    X509 *leaf = rig_reparse(rig_leaf(ca, "api.example.test", last_day).certificate);
    assert_int_equal(rig_verify(store, leaf, last_day, X509_V_FLAG_X509_STRICT), X509_V_OK);
    assert_int_equal(ASN1_TIME_cmp_time_t(X509_get0_notAfter(leaf), lasting->validity.end), 0);
    X509_free(leaf);
    X509_STORE_free(store);
    km_ca_free(ca);
}

static void each_fault_is_named(void **state) {
    (void)state;
    FILES files = read_sample();
    LASTING *good = accepted(&files);
    assert_refused(&files, good->validity.end, "d/ca.pem: it expired on 20");
    assert_refused(&files, good->validity.start - 1, "it is not valid until");
    put_key(&files, good->key, EVP_aes_128_cbc());
    assert_refused(&files, NOW, "d/ca.key: it is encrypted");

    km_ca *other = rig_ca("other");
    km_leaf leaf = rig_leaf(other, "a.test", NOW);
    put_key(&files, leaf.key, NULL);
    assert_refused(&files, NOW, "does not match");
    EVP_PKEY *weak = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)1024);
    put_key(&files, weak, NULL);
    assert_refused(&files, NOW, "2048 bits or more");
    km_buffer_clear(&files.key);
    assert_refused(&files, NOW, "no private key");

    X509 *signed_by_another = rig_reparse(good->certificate);
    assert_true(X509_sign(signed_by_another, leaf.key, EVP_sha256()) > 0);
    put_certificate(&files, signed_by_another);
    assert_refused(&files, NOW, "not self-signed");
    put_certificate(&files, leaf.certificate);
    assert_refused(&files, NOW, "not a CA");
    km_buffer_clear(&files.certificate);
    assert_refused(&files, NOW, "no certificate");
    X509_free(signed_by_another);
    EVP_PKEY_free(weak);
    km_ca_free(other);
}

static void a_derived_key_follows_its_purpose_and_not_the_files_format(void **state) {
    (void)state;
    FILES files = read_sample();
    LASTING *first = accepted(&files);
    put_key(&files, first->key, NULL);
    LASTING *second = accepted(&files);
    unsigned char keys[3][KM_DERIVED_KEY_BYTES];
    km_error err;
    assert_false(km_failed(km_lasting_ca_derive(first, "a", keys[0], &err)));
    assert_false(km_failed(km_lasting_ca_derive(second, "a", keys[1], &err)));
    assert_false(km_failed(km_lasting_ca_derive(first, "b", keys[2], &err)));
    assert_memory_equal(keys[0], keys[1], sizeof keys[0]);
    assert_memory_not_equal(keys[0], keys[2], sizeof keys[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_released_sample_signs_leaves_that_end_with_it),
        cmocka_unit_test(each_fault_is_named),
        cmocka_unit_test(a_derived_key_follows_its_purpose_and_not_the_files_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

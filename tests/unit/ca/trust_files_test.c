#include <openssl/pem.h>

#include "ca/trust_files.h"
#include "tests/unit/ca/rig.h"

static void assert_keystore_holds(km_slice keystore, X509 *certificate) {
    km_slice head =
        KM_SLICE("\xfe\xed\xfe\xed\0\0\0\2\0\0\0\1\0\0\0\2\0\7keymoat\0\0\0\0\0\0\0\0\0\5X.509\0\0");
    assert_true(km_slice_starts(keystore, head));
    const unsigned char *cursor = (const unsigned char *)keystore.ptr + head.len + 2;
    long len = cursor[-2] << 8 | cursor[-1];
    X509 *stored = d2i_X509(NULL, &cursor, len);
    assert_int_equal(X509_cmp(stored, certificate), 0);
    X509_free(stored);

    unsigned char checksum[20];
    assert_int_equal(keystore.len, head.len + 2 + (size_t)len + sizeof checksum);
    KM_AUTO(km_buffer_drop) km_buffer input = {0};
    km_buffer_add(&input, KM_SLICE("\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"));
    km_buffer_add(&input, km_slice_take(keystore, keystore.len - sizeof checksum));
    assert_true(EVP_Digest(input.data, km_buffer_len(&input), checksum, NULL, EVP_sha1(), NULL));
    assert_memory_equal(cursor, checksum, sizeof checksum);
}

static void every_form_holds_the_certificate(void **state) {
    (void)state;
    km_ca *ca = rig_ca("run");
    KM_AUTO(km_trust_files_drop) km_trust_files files = {0};
    km_error err = {0};
    assert_false(km_failed(km_trust_files_make(km_ca_certificate(ca), (km_slice){0}, &files, &err)));

    BIO *pem = BIO_new_mem_buf(km_buffer_text(&files.pem), -1);
    X509 *parsed = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    assert_int_equal(X509_cmp(parsed, km_ca_certificate(ca)), 0);
    assert_true(BIO_eof(pem));

    char *suffix = NULL;
    assert_int_equal(strtoul(files.hashed_name, &suffix, 16), X509_subject_name_hash(parsed));
    assert_ptr_equal(suffix, files.hashed_name + 8);
    assert_string_equal(suffix, ".0");
    assert_keystore_holds(km_buffer_slice(&files.java_keystore), parsed);
    X509_free(parsed);
    BIO_free(pem);
    km_ca_free(ca);
}

static void the_keystore_holds_further_roots_too(void **state) {
    (void)state;
    km_ca *ca = rig_ca("run");
    km_ca *root = rig_ca("root");
    KM_AUTO(km_trust_files_drop) km_trust_files of_root = {0};
    KM_AUTO(km_trust_files_drop) km_trust_files files = {0};
    km_error err = {0};
    assert_false(km_failed(km_trust_files_make(km_ca_certificate(root), (km_slice){0}, &of_root, &err)));
    KM_AUTO(km_buffer_drop) km_buffer saved = {0};
    km_buffer_format(&saved, "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n%s",
                     km_buffer_text(&of_root.pem));
    assert_false(
        km_failed(km_trust_files_make(km_ca_certificate(ca), km_buffer_slice(&saved), &files, &err)));

    km_slice keystore = km_buffer_slice(&files.java_keystore);
    assert_true(km_slice_starts(keystore, KM_SLICE("\xfe\xed\xfe\xed\0\0\0\2\0\0\0\2")));
    unsigned char *der = NULL;
    int len = i2d_X509(km_ca_certificate(root), &der);
    assert_true(km_slice_contains(keystore, (km_slice){(const char *)der, (size_t)len}));
    assert_string_equal(km_buffer_text(&files.roots_pem), km_buffer_text(&of_root.pem));
    OPENSSL_free(der);
    km_ca_free(root);
    km_ca_free(ca);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_form_holds_the_certificate),
                                       cmocka_unit_test(the_keystore_holds_further_roots_too)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "ca/trust_files.h"

#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include "base/memory.h"
#include "ca/bundle.h"
#include "ca/failure.h"

#define JKS_MAGIC 0xfeedfeedU
enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2 };

static void add_pem(km_buffer *out, km_slice der) {
    BIO *memory = km_must(BIO_new(BIO_s_mem()));
    if (PEM_write_bio(memory, PEM_STRING_X509, "", (const unsigned char *)der.ptr, (long)der.len) <= 0)
        km_out_of_memory();
    char *text = NULL;
    long len = BIO_get_mem_data(memory, &text);
    km_buffer_add(out, (km_slice){text, (size_t)len});
    BIO_free(memory);
}

static bool set_hashed_name(km_trust_files *out, X509 *certificate) {
    int ok = 0;
    unsigned long hash = X509_NAME_hash_ex(X509_get_subject_name(certificate), NULL, NULL, &ok);
    snprintf(out->hashed_name, sizeof out->hashed_name, "%08lx.0", hash);
    return ok;
}

static void add_big_endian(km_buffer *out, uint64_t number, size_t bytes) {
    while (bytes-- > 0)
        km_buffer_add_byte(out, (char)(number >> (8 * bytes)));
}

static void add_counted(km_buffer *out, km_slice bytes, size_t count_bytes) {
    add_big_endian(out, bytes.len, count_bytes);
    km_buffer_add(out, bytes);
}

/* The format ends with the SHA-1 of the password in UTF-16, a fixed phrase and all that came before. */
static bool add_keystore_checksum(km_buffer *keystore) {
    KM_AUTO(km_buffer_drop) km_buffer input = {0};
    for (const char *password = "changeit"; *password != '\0'; password++)
        add_big_endian(&input, (uint8_t)*password, 2);
    km_buffer_add_text(&input, "Mighty Aphrodite");
    km_buffer_add(&input, km_buffer_slice(keystore));
    km_slice bytes = km_buffer_slice(&input);
    unsigned char digest[SHA_DIGEST_LENGTH];
    if (!EVP_Q_digest(NULL, "SHA1", NULL, bytes.ptr, bytes.len, digest, NULL))
        return false;
    km_buffer_add(keystore, (km_slice){(const char *)digest, sizeof digest});
    return true;
}

static void add_keystore_entry(km_buffer *out, const char *alias, km_slice der) {
    add_big_endian(out, JKS_TRUSTED_CERTIFICATE, 4);
    add_counted(out, km_slice_of(alias), 2);
    add_big_endian(out, 0, 8); /* the entry's date, which plays no part in trust */
    add_counted(out, KM_SLICE("X.509"), 2);
    add_counted(out, der, 4);
}

/* Returns how many. Each is encoded again, as its file may also hold a private key. One with trust settings
 * is left out, as most clients would ignore its limits. */
static size_t add_roots(km_slice roots, km_buffer *keystore_entries, km_buffer *pem) {
    for (size_t count = 0;;) {
        KM_AUTO(km_bundle_entry_drop) km_bundle_entry root = {0};
        km_bundle_step step = km_bundle_next(&roots, &root);
        if (step == KM_BUNDLE_END)
            return count;
        if (step == KM_BUNDLE_ENTRY && !root.has_trust_settings) {
            km_slice der = {(const char *)root.der, (size_t)root.len};
            KM_AUTO(km_free_drop) char *alias = km_format("root-%zu", ++count);
            add_keystore_entry(keystore_entries, alias, der);
            add_pem(pem, der);
        }
    }
}

static bool add_certificates(km_trust_files *out, X509 *certificate, km_slice roots) {
    unsigned char *der = NULL;
    int len = i2d_X509(certificate, &der);
    if (len <= 0)
        return false;
    KM_AUTO(km_buffer_drop) km_buffer entries = {0};
    add_keystore_entry(&entries, "keymoat", (km_slice){(const char *)der, (size_t)len});
    add_pem(&out->pem, (km_slice){(const char *)der, (size_t)len});
    OPENSSL_free(der);
    add_big_endian(&out->java_keystore, JKS_MAGIC, 4);
    add_big_endian(&out->java_keystore, JKS_VERSION, 4);
    add_big_endian(&out->java_keystore, 1 + add_roots(roots, &entries, &out->roots_pem), 4);
    km_buffer_add(&out->java_keystore, km_buffer_slice(&entries));
    return add_keystore_checksum(&out->java_keystore);
}

KM_RESULT km_trust_files_make(X509 *certificate, km_slice roots, km_trust_files *out, km_error *err) {
    *out = (km_trust_files){0};
    if (set_hashed_name(out, certificate) && add_certificates(out, certificate, roots))
        return KM_OK;
    km_trust_files_drop(out);
    return km_fail_openssl(err, "cannot make the files that let clients trust the CA");
}

void km_trust_files_drop(km_trust_files *files) {
    km_buffer_drop(&files->pem);
    km_buffer_drop(&files->roots_pem);
    km_buffer_drop(&files->java_keystore);
}

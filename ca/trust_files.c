#include "ca/trust_files.h"

#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include "base/memory.h"
#include "ca/failure.h"

#define JKS_MAGIC 0xfeedfeedU
enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2 };

static bool add_pem(km_buffer *out, X509 *certificate) {
    BIO *memory = km_must(BIO_new(BIO_s_mem()));
    char *text = NULL;
    long len = PEM_write_bio_X509(memory, certificate) ? BIO_get_mem_data(memory, &text) : 0;
    if (len > 0)
        km_buffer_add(out, (km_slice){text, (size_t)len});
    BIO_free(memory);
    return len > 0;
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

static bool add_keystore(km_buffer *out, X509 *certificate) {
    unsigned char *der = NULL;
    int len = i2d_X509(certificate, &der);
    if (len <= 0)
        return false;
    add_big_endian(out, JKS_MAGIC, 4);
    add_big_endian(out, JKS_VERSION, 4);
    add_big_endian(out, 1, 4); /* entries */
    add_big_endian(out, JKS_TRUSTED_CERTIFICATE, 4);
    add_counted(out, KM_SLICE("keymoat"), 2);
    add_big_endian(out, 0, 8); /* the entry's date, which plays no part in trust */
    add_counted(out, KM_SLICE("X.509"), 2);
    add_counted(out, (km_slice){(const char *)der, (size_t)len}, 4);
    OPENSSL_free(der);
    return add_keystore_checksum(out);
}

KM_RESULT km_trust_files_make(X509 *certificate, km_trust_files *out, km_error *err) {
    *out = (km_trust_files){0};
    if (add_pem(&out->pem, certificate) && set_hashed_name(out, certificate) &&
        add_keystore(&out->java_keystore, certificate))
        return KM_OK;
    km_trust_files_drop(out);
    return km_fail_openssl(err, "cannot make the files that let clients trust the CA");
}

void km_trust_files_drop(km_trust_files *files) {
    km_buffer_drop(&files->pem);
    km_buffer_drop(&files->java_keystore);
}

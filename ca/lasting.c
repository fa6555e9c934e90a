#include "ca/lasting.h"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/private_key.h"
#include "ca/failure.h"
#include "ca/folder.h"

/* RSA of 2048 bits. Clients refuse a weaker one. */
enum { MIN_SECURITY_BITS = 112 };

#define refuse(err, ...) (ERR_clear_error(), km_fail(err, KM_E_USAGE, __VA_ARGS__))

static void bio_drop(BIO **bio) {
    BIO_free(*bio);
}

static BIO *bio_of(km_slice bytes) {
    return km_must(BIO_new_mem_buf(bytes.len > 0 ? bytes.ptr : "", (int)bytes.len));
}

/* Without this, OpenSSL would prompt on the terminal. */
// NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's
static int on_passphrase_wanted(char *buffer, int size, int is_writing, void *was_asked) {
    (void)buffer, (void)size, (void)is_writing;
    *(bool *)was_asked = true;
    return -1;
}

static bool read_time(const ASN1_TIME *time, time_t *out) {
    struct tm parts;
    if (!ASN1_TIME_to_tm(time, &parts))
        return false;
    *out = timegm(&parts);
    return true;
}

static KM_RESULT refuse_for_date(const char *problem, time_t when, const char *advice, km_error *err) {
    struct tm parts;
    char date[32];
    strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", gmtime_r(&when, &parts));
    return refuse(err, "%s %s; %s", problem, date, advice);
}

static KM_RESULT read_certificate(km_lasting_ca *ca, km_slice pem, time_t now, km_error *err) {
    KM_AUTO(bio_drop) BIO *input = bio_of(pem);
    bool was_asked = false;
    X509 *certificate = ca->certificate = PEM_read_bio_X509(input, NULL, on_passphrase_wanted, &was_asked);
    if (certificate == NULL || !read_time(X509_get0_notBefore(certificate), &ca->validity.start) ||
        !read_time(X509_get0_notAfter(certificate), &ca->validity.end))
        return refuse(err, "it holds no certificate in PEM");
    if (X509_check_ca(certificate) != 1)
        return refuse(err, "it is not a CA: it needs CA:TRUE, and keyCertSign if it has a key usage");
    /* Every machine that trusts its root would take the proxy's leaves for the real sites'. */
    if (X509_self_signed(certificate, 1) != 1)
        return refuse(err, "it is not self-signed: give keymoat a root of its own, with 'keymoat ca init'");
    if (now >= ca->validity.end)
        return refuse_for_date("it expired on", ca->validity.end, "make another with 'keymoat ca init'", err);
    if (now < ca->validity.start)
        return refuse_for_date("it is not valid until", ca->validity.start, "check the clock", err);
    return KM_OK;
}

static KM_RESULT read_key(km_lasting_ca *ca, km_slice pem, km_error *err) {
    KM_AUTO(bio_drop) BIO *input = bio_of(pem);
    bool is_encrypted = false;
    ca->key = km_private_key_read(input, on_passphrase_wanted, &is_encrypted);
    if (is_encrypted)
        return refuse(err, "it is encrypted, and keymoat asks for no passphrase; 'openssl pkey' removes one");
    if (ca->key == NULL)
        return refuse(err, "it holds no private key in PEM");
    if ((!EVP_PKEY_is_a(ca->key, "EC") && !EVP_PKEY_is_a(ca->key, "RSA")) ||
        EVP_PKEY_get_security_bits(ca->key) < MIN_SECURITY_BITS)
        return refuse(err, "clients need an EC key, or an RSA key of 2048 bits or more");
    if (!X509_check_private_key(ca->certificate, ca->key))
        return refuse(err, "it does not match the certificate in " KM_CA_CERTIFICATE_NAME);
    ERR_clear_error(); /* of the decoders that were tried first */
    return KM_OK;
}

static KM_RESULT in_file(km_status status, const char *folder, const char *name, km_error *err) {
    if (km_failed(status))
        km_error_prefix(err, "cannot use %s/%s", folder, name);
    return status;
}

KM_RESULT km_lasting_ca_parse(const char *folder, km_slice certificate, km_slice key, time_t now,
                              km_lasting_ca **out, km_error *err) {
    KM_AUTO(km_lasting_ca_drop) km_lasting_ca *ca = KM_NEW(km_lasting_ca);
    KM_TRY(in_file(read_certificate(ca, certificate, now, err), folder, KM_CA_CERTIFICATE_NAME, err));
    KM_TRY(in_file(read_key(ca, key, err), folder, KM_CA_KEY_NAME, err));
    *out = ca;
    ca = NULL;
    return KM_OK;
}

void km_lasting_ca_free(km_lasting_ca *ca) {
    if (ca == NULL)
        return;
    X509_free(ca->certificate);
    EVP_PKEY_free(ca->key);
    free(ca);
}

void km_lasting_ca_drop(km_lasting_ca **ca) {
    km_lasting_ca_free(*ca);
    *ca = NULL;
}

/* Big-endian, with no leading zero. */
static bool add_private_number(const EVP_PKEY *key, km_buffer *out) {
    BIGNUM *number = NULL;
    if (!EVP_PKEY_get_bn_param(
            key, EVP_PKEY_is_a(key, "RSA") ? OSSL_PKEY_PARAM_RSA_D : OSSL_PKEY_PARAM_PRIV_KEY, &number))
        return false;
    unsigned char *bytes = (unsigned char *)km_buffer_reserve(out, (size_t)BN_num_bytes(number));
    km_buffer_commit(out, (size_t)BN_bn2bin(number, bytes));
    BN_clear_free(number);
    return true;
}

static bool run_hkdf(km_slice secret, const char *purpose, unsigned char *out) {
    const OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret.ptr, secret.len),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_INFO, (void *)purpose, strlen(purpose)),
        OSSL_PARAM_construct_end(),
    };
    EVP_KDF *hkdf = EVP_KDF_fetch(NULL, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
    bool ok = context != NULL && EVP_KDF_derive(context, out, KM_DERIVED_KEY_BYTES, settings) == 1;
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);
    return ok;
}

KM_RESULT km_lasting_ca_derive(const km_lasting_ca *ca, const char *purpose,
                               unsigned char out[KM_DERIVED_KEY_BYTES], km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer secret = {.is_sensitive = true};
    if (!add_private_number(ca->key, &secret) || !run_hkdf(km_buffer_slice(&secret), purpose, out))
        return km_fail_openssl(err, "cannot derive a key from the CA's");
    return KM_OK;
}

#include "audit/signature.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "base/memory.h"
#include "base/private_key.h"
#include "base/text.h"

enum { PUBLIC_KEY_BYTES = 32, SIGNATURE_BYTES = KM_SIGNATURE_DIGITS / 2 };

/* With a passphrase given, OpenSSL doesn't ask for one on the terminal. */
static EVP_PKEY *read_pem(km_slice pem, bool is_private) {
    static char no_passphrase[] = "";
    BIO *memory = km_must(BIO_new_mem_buf(pem.len > 0 ? pem.ptr : "", (int)pem.len));
    EVP_PKEY *key = is_private ? km_private_key_read(memory, NULL, no_passphrase)
                               : PEM_read_bio_PUBKEY(memory, NULL, NULL, no_passphrase);
    BIO_free(memory);
    ERR_clear_error();
    return key;
}

static KM_RESULT identify(km_log_key *self, const char *path, km_error *err) {
    unsigned char raw[PUBLIC_KEY_BYTES], digest[EVP_MAX_MD_SIZE];
    size_t len = sizeof raw;
    if (!EVP_PKEY_is_a(self->key, "ED25519"))
        return km_fail(err, KM_E_USAGE, "cannot use %s: the key is %s, and the log's must be Ed25519", path,
                       EVP_PKEY_get0_type_name(self->key));
    if (EVP_PKEY_get_raw_public_key(self->key, raw, &len) != 1 ||
        EVP_Digest(raw, len, digest, NULL, EVP_sha256(), NULL) != 1)
        return km_fail(err, KM_E_SYSTEM, "cannot use %s: OpenSSL's configuration offers no Ed25519", path);
    KM_AUTO(km_buffer_drop) km_buffer hex = {0};
    km_text_add_hex(&hex, (km_slice){(const char *)digest, KM_SIGNER_DIGITS / 2});
    memcpy(self->id, km_buffer_text(&hex), sizeof self->id);
    return KM_OK;
}

static const char *why_no_private_key(km_slice pem) {
    if (km_slice_contains(pem, KM_SLICE("ENCRYPTED")))
        return "it has a passphrase";
    if (km_slice_contains(pem, KM_SLICE("OPENSSH")))
        return "it is in OpenSSH's format";
    return km_slice_contains(pem, KM_SLICE("PUBLIC KEY")) ? "it is a public key"
                                                          : "it has no private key in PEM";
}

KM_RESULT km_log_key_parse_private(km_slice pem, const char *path, km_log_key *out, km_error *err) {
    out->key = read_pem(pem, true);
    if (out->key == NULL)
        return km_fail(
            err, KM_E_USAGE,
            "cannot sign the log with %s: %s; 'openssl genpkey -algorithm ed25519 -out FILE' makes a key",
            path, why_no_private_key(pem));
    return identify(out, path, err);
}

KM_RESULT km_log_key_parse_public(km_slice pem, const char *path, km_log_key *out, km_error *err) {
    out->key = read_pem(pem, false);
    if (out->key == NULL)
        out->key = read_pem(pem, true);
    if (out->key == NULL)
        return km_fail(
            err, KM_E_USAGE,
            "cannot use %s: it has no public key in PEM; 'openssl pkey -in KEY -pubout' prints one", path);
    return identify(out, path, err);
}

km_log_key km_log_key_copy(const km_log_key *key) {
    if (key->key != NULL)
        EVP_PKEY_up_ref(key->key);
    return *key;
}

void km_log_key_drop(km_log_key *key) {
    EVP_PKEY_free(key->key);
    *key = (km_log_key){0};
}

bool km_log_key_sign(const km_log_key *key, km_slice bytes, km_buffer *out) {
    unsigned char signature[SIGNATURE_BYTES] = {0};
    size_t len = sizeof signature;
    EVP_MD_CTX *context = km_must(EVP_MD_CTX_new());
    bool is_signed =
        EVP_DigestSignInit(context, NULL, NULL, NULL, key->key) == 1 &&
        EVP_DigestSign(context, signature, &len, (const unsigned char *)bytes.ptr, bytes.len) == 1;
    EVP_MD_CTX_free(context);
    km_text_add_hex(out, (km_slice){(const char *)signature, sizeof signature});
    return is_signed;
}

/* In lower case alone, or a signed record would have a second spelling. */
static bool read_signature(km_slice hex, unsigned char *out) {
    if (hex.len != KM_SIGNATURE_DIGITS)
        return false;
    for (size_t i = 0; i < hex.len; i++) {
        int digit = km_hex_value(hex.ptr[i]);
        if (digit < 0 || km_ascii_lower(hex.ptr[i]) != hex.ptr[i])
            return false;
        out[i / 2] = (unsigned char)(out[i / 2] << 4 | digit);
    }
    return true;
}

bool km_log_key_has_signed(const km_log_key *key, km_slice bytes, km_slice signature_hex) {
    unsigned char signature[SIGNATURE_BYTES] = {0};
    EVP_MD_CTX *context = km_must(EVP_MD_CTX_new());
    bool is_true = read_signature(signature_hex, signature) &&
                   EVP_DigestVerifyInit(context, NULL, NULL, NULL, key->key) == 1 &&
                   EVP_DigestVerify(context, signature, sizeof signature, (const unsigned char *)bytes.ptr,
                                    bytes.len) == 1;
    EVP_MD_CTX_free(context);
    ERR_clear_error();
    return is_true;
}

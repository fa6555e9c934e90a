#include "proxy/aws/sigv4.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/memory.h"
#include "base/text.h"

#define HASH_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

static km_digest hex_of(const unsigned char bytes[SHA256_DIGEST_LENGTH]) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_text_add_hex(&text, (km_slice){(const char *)bytes, SHA256_DIGEST_LENGTH});
    km_digest digest;
    memcpy(digest.hex, km_buffer_text(&text), sizeof digest.hex);
    return digest;
}

EVP_MD_CTX *km_sigv4_hash_begin(void) {
    EVP_MD_CTX *hash = km_must(EVP_MD_CTX_new());
    if (EVP_DigestInit_ex(hash, EVP_sha256(), NULL) != 1)
        km_out_of_memory();
    return hash;
}

void km_sigv4_hash_add(EVP_MD_CTX *hash, km_slice bytes) {
    if (EVP_DigestUpdate(hash, bytes.ptr, bytes.len) != 1)
        km_out_of_memory();
}

km_digest km_sigv4_hash_finish(EVP_MD_CTX *hash) {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    if (EVP_DigestFinal_ex(hash, bytes, NULL) != 1)
        km_out_of_memory();
    EVP_MD_CTX_free(hash);
    return hex_of(bytes);
}

km_digest km_sigv4_hash(km_slice bytes) {
    EVP_MD_CTX *hash = km_sigv4_hash_begin();
    km_sigv4_hash_add(hash, bytes);
    return km_sigv4_hash_finish(hash);
}

bool km_sigv4_is_digest(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if (km_hex_value(text.ptr[i]) < 0)
            return false;
    return text.len == sizeof(km_digest);
}

/* Replaces the key by its HMAC of the text. */
static void derive(km_buffer *key, km_slice text) {
    size_t len = km_buffer_len(key);
    unsigned char *next = (unsigned char *)km_buffer_reserve(key, SHA256_DIGEST_LENGTH);
    km_must(HMAC(EVP_sha256(), next - len, (int)len, (const unsigned char *)text.ptr, text.len, next, NULL));
    km_buffer_commit(key, SHA256_DIGEST_LENGTH);
    km_buffer_consume(key, len);
}

void km_sigv4_signer_open(km_sigv4_signer *signer, km_slice secret_key, km_slice time,
                          const km_sigv4_scope *scope) {
    KM_AUTO(km_buffer_drop) km_buffer key = {.is_sensitive = true};
    km_buffer_add_text(&key, "AWS4");
    km_buffer_add(&key, secret_key);
    for (km_slice rest = scope->text; rest.len > 0;)
        derive(&key, km_slice_cut(&rest, '/'));
    *signer = (km_sigv4_signer){.time = time, .scope = scope->text};
    memcpy(signer->key, km_buffer_text(&key), sizeof signer->key);
}

void km_sigv4_signer_drop(km_sigv4_signer *signer) {
    explicit_bzero(signer, sizeof *signer);
}

void km_sigv4_sign(km_sigv4_signer *signer, km_sigv4_part part, const km_digest *hash) {
    static const char *const suffixes[] = {
        [KM_SIGV4_REQUEST] = "", [KM_SIGV4_CHUNK] = "-PAYLOAD", [KM_SIGV4_TRAILER] = "-TRAILER"};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_format(&text, KM_SIGV4_ALGORITHM "%s\n%.*s\n%.*s\n", suffixes[part],
                     KM_SLICE_ARGS(signer->time), KM_SLICE_ARGS(signer->scope));
    if (part != KM_SIGV4_REQUEST) {
        km_buffer_add(&text, km_digest_slice(&signer->last));
        km_buffer_add_text(&text, part == KM_SIGV4_CHUNK ? "\n" HASH_OF_NOTHING "\n" : "\n");
    }
    km_buffer_add(&text, km_digest_slice(hash));
    km_slice signed_text = km_buffer_slice(&text);
    unsigned char signature[SHA256_DIGEST_LENGTH];
    km_must(HMAC(EVP_sha256(), signer->key, sizeof signer->key, (const unsigned char *)signed_text.ptr,
                 signed_text.len, signature, NULL));
    signer->last = hex_of(signature);
}

bool km_sigv4_verify(km_sigv4_signer *signer, km_sigv4_part part, const km_digest *hash, km_slice signature) {
    km_sigv4_sign(signer, part, hash);
    return signature.len == sizeof signer->last.hex &&
           CRYPTO_memcmp(signature.ptr, signer->last.hex, signature.len) == 0;
}

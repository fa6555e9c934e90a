#include "audit/digest.h"

#include <openssl/evp.h>

#include "base/memory.h"
#include "base/text.h"

km_hasher km_hasher_make(void) {
    return (km_hasher){.sha256 = EVP_MD_fetch(NULL, "SHA256", NULL), .context = km_must(EVP_MD_CTX_new())};
}

void km_hasher_drop(km_hasher *hasher) {
    EVP_MD_CTX_free(hasher->context);
    EVP_MD_free(hasher->sha256);
    km_buffer_drop(&hasher->hex);
    *hasher = (km_hasher){0};
}

bool km_hasher_digest(km_hasher *hasher, km_slice bytes, km_digest *out) {
    unsigned char raw[sizeof out->hex / 2];
    if (hasher->sha256 == NULL || !EVP_DigestInit_ex2(hasher->context, hasher->sha256, NULL) ||
        !EVP_DigestUpdate(hasher->context, bytes.ptr, bytes.len) ||
        !EVP_DigestFinal_ex(hasher->context, raw, NULL))
        return false;
    km_buffer_clear(&hasher->hex);
    km_text_add_hex(&hasher->hex, (km_slice){(const char *)raw, sizeof raw});
    memcpy(out->hex, km_buffer_slice(&hasher->hex).ptr, sizeof out->hex);
    return true;
}

km_digest km_digest_of_nothing(void) {
    km_digest zeros;
    memset(zeros.hex, '0', sizeof zeros.hex);
    return zeros;
}

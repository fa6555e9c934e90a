#include "base/private_key.h"

#include <stdlib.h>

#include "base/vault.h"

static _Thread_local bool is_reading;

static void on_free(void *memory, const char *file, int line) {
    (void)file, (void)line;
    (is_reading ? km_wipe_and_free : free)(memory);
}

void km_private_key_prepare(void) {
    CRYPTO_set_mem_functions(NULL, NULL, on_free);
}

EVP_PKEY *km_private_key_read(BIO *pem, pem_password_cb *ask, void *user) {
    is_reading = true;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, ask, user);
    is_reading = false;
    return key;
}

/* Reads a private key. OpenSSL keeps the result in the vault, but frees its decoders' copies unwiped. */
#pragma once

#include <openssl/pem.h>

/* Before the process first uses OpenSSL. */
void km_private_key_prepare(void);
/* As PEM_read_bio_PrivateKey, but it leaves no copy in freed memory. */
EVP_PKEY *km_private_key_read(BIO *pem, pem_password_cb *ask, void *user);

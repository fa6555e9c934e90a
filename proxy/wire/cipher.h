/* Runs OpenSSL over bytes in memory, so that one read or write of the socket carries many records. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"

#define KM_CLIENT_HANDSHAKE_MAX_BYTES KM_KIB(32)
/* What OpenSSL holds for a connection: at rest, and with the buffers of a handshake, before its messages. */
#define KM_TLS_RESTING_BYTES KM_KIB(16)
#define KM_TLS_HANDSHAKING_BYTES KM_KIB(64)

typedef struct {
    SSL *ssl;
    km_slice incoming;
    km_buffer *outgoing;
} km_cipher;

typedef enum { KM_CIPHER_WANTS_MORE, KM_CIPHER_DONE, KM_CIPHER_FAILED } km_cipher_state;

/* Takes over `ssl`. Whatever TLS has to send is added to `outgoing`. `cipher` must not move. */
void km_cipher_open(km_cipher *cipher, SSL *ssl, km_buffer *outgoing);
void km_cipher_close(km_cipher *cipher);

/* These two consume `cipher->incoming`. For reading, done means that the peer sent its closing alert. */
km_cipher_state km_cipher_handshake(km_cipher *cipher);
km_cipher_state km_cipher_read(km_cipher *cipher, char *plain, size_t size, size_t *len);
bool km_cipher_write(km_cipher *cipher, km_slice plain);
void km_cipher_send_closing_alert(km_cipher *cipher);
/* Why the last call failed: static text. */
const char *km_cipher_failure(const km_cipher *cipher);

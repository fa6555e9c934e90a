/* Has OpenSSL read a client's TLS greeting for its server name, without answering it. */
#pragma once

#include <openssl/ssl.h>

#include "base/host.h"
#include "proxy/wire/share.h"

typedef struct km_hello km_hello;

typedef enum { KM_HELLO_MORE, KM_HELLO_NAMED, KM_HELLO_UNNAMED, KM_HELLO_INVALID } km_hello_state;

/* `context` is one from km_tls_server_context. */
km_hello *km_hello_new(km_share *share, SSL_CTX *context);
void km_hello_free(km_hello *hello);
/* `bytes` are all that the client has sent so far. `name` is set only if there is one. */
km_hello_state km_hello_read(km_hello *hello, km_slice bytes, km_host *name);

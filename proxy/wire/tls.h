/* TLS settings for both sides. Each run has contexts of its own, so no session passes between runs. */
#pragma once

#include <openssl/ssl.h>

#include "ca/ca.h"

enum { KM_HANDSHAKE_TIMEOUT_MS = 30000 };

/* Embedded in whoever accepts a connection. */
typedef struct km_tls_greeter km_tls_greeter;
struct km_tls_greeter {
    /* `server_name` is NULL if the client sent none. False ends the handshake. */
    bool (*choose_leaf)(km_tls_greeter *greeter, const char *server_name, km_leaf *leaf);
    bool is_http1_only;
};

SSL_CTX *km_tls_server_context(void);
/* `greeter` must outlive the handshake. */
SSL *km_tls_accept(SSL_CTX *context, km_tls_greeter *greeter);

SSL_CTX *km_tls_client_context(X509_STORE *roots);
/* The handshake succeeds only with a certificate that is valid for `host`. It resumes `*session`, and
 * replaces it when the origin offers a new one, so that slot is for this origin alone and outlives the
 * connection. */
SSL *km_tls_connect(SSL_CTX *context, const km_host *host, bool offers_http2, SSL_SESSION **session);

/* On either side, after the handshake. */
bool km_tls_chose_http2(const SSL *ssl);

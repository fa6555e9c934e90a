#include "proxy/wire/tls.h"

#include <openssl/x509v3.h>

#include "base/memory.h"

#define H2 "\x02h2"
#define HTTP1 "\x08http/1.1"
static const unsigned char protocols[] = H2 HTTP1;

/* These OpenSSL calls fail only for want of memory. */
static void require(long result) {
    if (result != 1)
        km_out_of_memory();
}

/* Ciphers and groups are left to the system's OpenSSL configuration, which may also raise the version. */
static SSL_CTX *new_context(const SSL_METHOD *method) {
    SSL_CTX *context = km_must(SSL_CTX_new(method));
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        require(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_clear_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    return context;
}

static int on_server_name(SSL *ssl, int *alert, void *unused) {
    (void)unused;
    km_tls_greeter *greeter = SSL_get_app_data(ssl);
    km_leaf leaf;
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    if (!greeter->choose_leaf(greeter, SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name), &leaf))
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *alert = SSL_AD_INTERNAL_ERROR;
    bool is_set = SSL_use_cert_and_key(ssl, leaf.certificate, leaf.key, NULL, 1) == 1;
    return is_set ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int on_protocols_offered(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                                const unsigned char *offered, unsigned offered_len, void *unused) {
    (void)unused;
    const km_tls_greeter *greeter = SSL_get_app_data(ssl);
    unsigned skipped = greeter->is_http1_only ? sizeof H2 - 1 : 0;
    int overlap = SSL_select_next_proto((unsigned char **)chosen, chosen_len, protocols + skipped,
                                        (unsigned)sizeof protocols - 1 - skipped, offered, offered_len);
    return overlap == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *km_tls_server_context(void) {
    SSL_CTX *context = new_context(TLS_server_method());
    SSL_CTX_set_tlsext_servername_callback(context, on_server_name);
    SSL_CTX_set_alpn_select_cb(context, on_protocols_offered, NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets cost the proxy no memory */
    require(SSL_CTX_set_num_tickets(context, 1));
    return context;
}

SSL *km_tls_accept(SSL_CTX *context, km_tls_greeter *greeter) {
    SSL *ssl = km_must(SSL_new(context));
    require(SSL_set_app_data(ssl, greeter));
    SSL_set_accept_state(ssl);
    return ssl;
}

static int on_new_session(SSL *ssl, SSL_SESSION *session) {
    SSL_SESSION **slot = SSL_get_app_data(ssl);
    SSL_SESSION_free(*slot);
    *slot = session;
    return 1;
}

SSL_CTX *km_tls_client_context(X509_STORE *roots) {
    SSL_CTX *context = new_context(TLS_client_method());
    require(SSL_CTX_set1_verify_cert_store(context, roots));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(context, SSL_OP_CLEANSE_PLAINTEXT); /* an origin may echo a key */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, on_new_session);
    return context;
}

static void expect_host(SSL *ssl, const km_host *host) {
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    if (host->is_literal) {
        require(X509_VERIFY_PARAM_set1_ip_asc(expected, host->text));
        return;
    }
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                                  X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    require(X509_VERIFY_PARAM_set1_host(expected, host->text, host->len));
    require(SSL_set_tlsext_host_name(ssl, host->text));
}

SSL *km_tls_connect(SSL_CTX *context, const km_host *host, bool offers_http2, SSL_SESSION **session) {
    SSL *ssl = km_must(SSL_new(context));
    expect_host(ssl, host);
    require(SSL_set_app_data(ssl, session));
    unsigned skipped = offers_http2 ? 0 : sizeof H2 - 1;
    require(SSL_set_alpn_protos(ssl, protocols + skipped, (unsigned)sizeof protocols - 1 - skipped) == 0);
    if (*session != NULL)
        require(SSL_set_session(ssl, *session));
    SSL_set_connect_state(ssl);
    return ssl;
}

bool km_tls_chose_http2(const SSL *ssl) {
    const unsigned char *name = NULL;
    unsigned len = 0;
    SSL_get0_alpn_selected(ssl, &name, &len);
    return km_slice_eq((km_slice){(const char *)name, len}, KM_SLICE("h2"));
}

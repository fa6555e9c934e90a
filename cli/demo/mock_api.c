#include "cli/demo/mock_api.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "ca/trust_files.h"
#include "proxy/wire/h1_reader.h"
#include "proxy/wire/h1_writer.h"
#include "proxy/wire/tls.h"

typedef struct {
    km_tls_greeter greeter;
    km_leaf leaf;
    const char *real_key;
} mock_api;

static bool choose_leaf(km_tls_greeter *greeter, const char *server_name, km_leaf *leaf) {
    (void)server_name;
    *leaf = KM_OWNER(greeter, mock_api, greeter)->leaf;
    return true;
}

static bool read_head(SSL *ssl, km_h1_reader *reader) {
    km_h1_event event = KM_H1_MORE;
    while (event == KM_H1_MORE) {
        char bytes[4096];
        km_slice data = {bytes, 0};
        km_error fault;
        if (SSL_read_ex(ssl, bytes, sizeof bytes, &data.len) != 1)
            return false;
        event = km_h1_reader_read(reader, &data, &fault);
    }
    return event == KM_H1_HEAD;
}

static void answer(const mock_api *api, SSL *ssl) {
    KM_AUTO(km_h1_reader_close) km_h1_reader reader;
    km_h1_reader_open(&reader, HTTP_REQUEST, NULL, NULL);
    if (!read_head(ssl, &reader))
        return;
    const km_field *key = km_fields_find(reader.head.fields, KM_SLICE("x-api-key"));
    bool is_real = key != NULL && km_slice_eq(key->value, km_slice_of(api->real_key));
    km_slice body =
        km_slice_of(is_real ? "{\"api\": \"I got the real key\"}\n" : "{\"api\": \"wrong key\"}\n");
    km_head head = {.status = is_real ? 200 : 401, .has_body = true, .has_length = true, .length = body.len};
    KM_AUTO(km_buffer_drop) km_buffer reply = {0};
    km_h1_write_head(&reply, &head, KM_FRAMED_BY_LENGTH, "close");
    km_h1_write_body(&reply, KM_FRAMED_BY_LENGTH, body);
    if (SSL_write(ssl, km_buffer_text(&reply), (int)km_buffer_len(&reply)) > 0)
        SSL_shutdown(ssl);
}

static _Noreturn void serve(mock_api *api, int listener) {
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    signal(SIGPIPE, SIG_IGN);
    SSL_CTX *context = km_tls_server_context();
    SSL_CTX_set_alpn_select_cb(context, NULL, NULL); /* HTTP/1.1 is all that it speaks */
    for (;;) {
        KM_AUTO(km_fd_drop) int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            _exit(EXIT_FAILURE);
        SSL *ssl = km_tls_accept(context, &api->greeter);
        if (SSL_set_fd(ssl, connection) == 1)
            answer(api, ssl);
        SSL_free(ssl);
    }
}

static KM_RESULT listen_on_loopback(int *listener, km_error *err) {
    km_address loopback = km_address_from_v4(INADDR_LOOPBACK);
    km_sockaddr address;
    socklen_t size = km_sockaddr_from(&loopback, 443, &address);
    *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*listener < 0 || bind(*listener, &address.any, size) < 0 || listen(*listener, SOMAXCONN) < 0)
        return km_fail_errno(err, "cannot start the mock API");
    return KM_OK;
}

static void ca_drop(km_ca **ca) {
    if (*ca != NULL)
        km_ca_free(*ca);
}

KM_RESULT km_mock_api_start(const char *real_key, km_buffer *ca_pem, pid_t *child, km_error *err) {
    mock_api api = {.greeter.choose_leaf = choose_leaf, .real_key = real_key};
    km_host host = {.text = KM_DEMO_HOST, .len = sizeof KM_DEMO_HOST - 1};
    KM_AUTO(ca_drop) km_ca *ca = NULL;
    KM_AUTO(km_trust_files_drop) km_trust_files trust = {0};
    KM_AUTO(km_fd_drop) int listener = -1;
    KM_TRY(km_ca_new("demo API", time(NULL), &ca, err));
    KM_TRY(km_ca_leaf(ca, &host, time(NULL), &api.leaf, err));
    KM_TRY(km_trust_files_make(km_ca_certificate(ca), (km_slice){0}, &trust, err));
    km_buffer_add(ca_pem, km_buffer_slice(&trust.pem));
    KM_TRY(listen_on_loopback(&listener, err));
    pid_t started = fork();
    if (started < 0)
        return km_fail_errno(err, "cannot start the mock API");
    if (started == 0)
        serve(&api, listener);
    *child = started;
    return KM_OK;
}

void km_mock_api_stop(pid_t *child) {
    if (*child <= 0)
        return;
    kill(*child, SIGKILL);
    waitpid(*child, NULL, 0);
    *child = 0;
}

#include "proxy/wire/hello.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/cipher.h"
#include "proxy/wire/tls.h"

struct km_hello {
    km_share *share;
    size_t charged;
    km_tls_greeter greeter;
    km_cipher cipher;
    km_buffer never_sent;
    size_t bytes_read;
    km_hello_state state;
    km_host name;
};

static bool note_name(km_tls_greeter *greeter, const char *server_name, km_leaf *leaf) {
    (void)leaf;
    km_hello *hello = KM_OWNER(greeter, km_hello, greeter);
    if (server_name == NULL)
        hello->state = KM_HELLO_UNNAMED;
    else
        hello->state =
            km_host_parse(km_slice_of(server_name), &hello->name) ? KM_HELLO_NAMED : KM_HELLO_INVALID;
    return false;
}

km_hello *km_hello_new(km_share *share, SSL_CTX *context) {
    km_hello *hello = KM_NEW(km_hello);
    hello->share = share;
    hello->greeter.choose_leaf = note_name;
    km_cipher_open(&hello->cipher, km_tls_accept(context, &hello->greeter), &hello->never_sent);
    /* A resumed session would report the name that it was made for, not the one that is sent now. */
    SSL_set_options(hello->cipher.ssl, SSL_OP_NO_TICKET);
    return hello;
}

void km_hello_free(km_hello *hello) {
    if (hello == NULL)
        return;
    km_cipher_close(&hello->cipher);
    km_buffer_drop(&hello->never_sent);
    km_share_charge(hello->share, &hello->charged, 0);
    free(hello);
}

km_hello_state km_hello_read(km_hello *hello, km_slice bytes, km_host *name) {
    hello->cipher.incoming =
        km_slice_skip(km_slice_take(bytes, KM_CLIENT_HANDSHAKE_MAX_BYTES), hello->bytes_read);
    hello->bytes_read += hello->cipher.incoming.len;
    km_share_charge(hello->share, &hello->charged, KM_TLS_HANDSHAKING_BYTES + hello->bytes_read);
    bool wants_more = km_cipher_handshake(&hello->cipher) == KM_CIPHER_WANTS_MORE;
    if (hello->state == KM_HELLO_NAMED)
        *name = hello->name;
    if (hello->state == KM_HELLO_MORE && (!wants_more || hello->bytes_read == KM_CLIENT_HANDSHAKE_MAX_BYTES))
        return KM_HELLO_INVALID;
    return hello->state;
}

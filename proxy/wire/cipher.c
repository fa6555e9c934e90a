#include "proxy/wire/cipher.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "base/memory.h"

enum { RECORD_BYTES = 16384, MAX_RECORD_OVERHEAD = 96 };

static BIO_METHOD *memory_method;

static int on_bio_read(BIO *bio, char *out, size_t size, size_t *len) {
    km_cipher *cipher = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *len = KM_MIN(size, cipher->incoming.len);
    if (*len == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, cipher->incoming.ptr, *len);
    cipher->incoming = km_slice_skip(cipher->incoming, *len);
    return 1;
}

static int on_bio_write(BIO *bio, const char *bytes, size_t len, size_t *written) {
    const km_cipher *cipher = BIO_get_data(bio);
    km_buffer_add(cipher->outgoing, (km_slice){bytes, len});
    *written = len;
    return 1;
}

static long on_bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_memory_method(void) {
    memory_method = km_must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "keymoat stream"));
    BIO_meth_set_read_ex(memory_method, on_bio_read);
    BIO_meth_set_write_ex(memory_method, on_bio_write);
    BIO_meth_set_ctrl(memory_method, on_bio_control);
}

void km_cipher_open(km_cipher *cipher, SSL *ssl, km_buffer *outgoing) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_memory_method);
    *cipher = (km_cipher){.ssl = ssl, .outgoing = outgoing};
    BIO *bio = km_must(BIO_new(memory_method));
    BIO_set_data(bio, cipher);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
}

void km_cipher_close(km_cipher *cipher) {
    if (cipher->ssl == NULL)
        return;
    /* Otherwise OpenSSL would take a connection that was dropped from the pool as reason not to resume. */
    SSL_set_shutdown(cipher->ssl, SSL_SENT_SHUTDOWN);
    SSL_free(cipher->ssl);
    cipher->ssl = NULL;
}

/* SSL_get_error would be misled by an error that other work left in the thread's queue. */
static void forget_old_errors(void) {
    if (ERR_peek_error() != 0)
        ERR_clear_error();
}

km_cipher_state km_cipher_handshake(km_cipher *cipher) {
    forget_old_errors();
    int result = SSL_do_handshake(cipher->ssl);
    if (result == 1)
        return KM_CIPHER_DONE;
    return SSL_get_error(cipher->ssl, result) == SSL_ERROR_WANT_READ ? KM_CIPHER_WANTS_MORE
                                                                     : KM_CIPHER_FAILED;
}

/* OpenSSL would wipe all 16 KiB of its buffer after each record, and free it. Gives its name for what stopped
 * the reading, which is none if the input ended with a record. */
static int read_into_one_buffer(const km_cipher *cipher, char *plain, size_t size, size_t *len) {
    int stop = SSL_ERROR_NONE;
    SSL_clear_mode(cipher->ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_mode(cipher->ssl, 0); /* since OpenSSL 3.2, only this passes the mode on to its record layer */
    while (stop == SSL_ERROR_NONE && (cipher->incoming.len > 0 || SSL_pending(cipher->ssl) > 0)) {
        size_t got = 0;
        if (*len == size)
            stop = SSL_ERROR_SSL;
        else if (SSL_read_ex(cipher->ssl, plain + *len, size - *len, &got) != 1)
            stop = SSL_get_error(cipher->ssl, 0);
        *len += got;
    }
    SSL_set_mode(cipher->ssl, SSL_MODE_RELEASE_BUFFERS);
    return stop;
}

/* With nothing to read, OpenSSL frees its buffer unless that holds part of a record. It has wiped each record
 * as it gave it out, so it need not go over the buffer again. */
static int let_buffer_go(SSL *ssl) {
    uint64_t wipes = SSL_get_options(ssl) & SSL_OP_CLEANSE_PLAINTEXT;
    char none = 0;
    size_t got = 0;
    SSL_clear_options(ssl, wipes);
    int stop = SSL_get_error(ssl, SSL_peek_ex(ssl, &none, sizeof none, &got));
    SSL_set_options(ssl, wipes);
    return stop;
}

km_cipher_state km_cipher_read(km_cipher *cipher, char *plain, size_t size, size_t *len) {
    forget_old_errors();
    *len = 0;
    int stop = read_into_one_buffer(cipher, plain, size, len);
    if (stop == SSL_ERROR_NONE || stop == SSL_ERROR_WANT_READ)
        stop = let_buffer_go(cipher->ssl);
    if (stop == SSL_ERROR_WANT_READ)
        return KM_CIPHER_WANTS_MORE;
    return stop == SSL_ERROR_ZERO_RETURN ? KM_CIPHER_DONE : KM_CIPHER_FAILED;
}

bool km_cipher_write(km_cipher *cipher, km_slice plain) {
    km_buffer_reserve(cipher->outgoing, plain.len + (plain.len / RECORD_BYTES + 1) * MAX_RECORD_OVERHEAD);
    size_t written = 0;
    return SSL_write_ex(cipher->ssl, plain.ptr, plain.len, &written) == 1;
}

void km_cipher_send_closing_alert(km_cipher *cipher) {
    if (SSL_shutdown(cipher->ssl) < 0)
        ERR_clear_error();
}

const char *km_cipher_failure(const km_cipher *cipher) {
    long verification = SSL_get_verify_result(cipher->ssl);
    const char *cause = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    if (verification != X509_V_OK)
        return X509_verify_cert_error_string(verification);
    return cause != NULL ? cause : "TLS error";
}

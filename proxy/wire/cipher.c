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
    *cipher = (km_cipher){.ssl = ssl,
                          .outgoing = outgoing,
                          .must_wipe = (SSL_get_options(ssl) & SSL_OP_CLEANSE_PLAINTEXT) != 0};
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

/* Left to itself, OpenSSL would wipe each record that it gives out, then wipe all of its buffer, slowly, and
 * free it. The functions below have it do as much of that as leaves no plain text behind, and no buffer to an
 * idle connection. */
static void treat_buffer(const km_cipher *cipher, bool wipes, bool frees) {
    if (cipher->must_wipe)
        (wipes ? SSL_set_options : SSL_clear_options)(cipher->ssl, SSL_OP_CLEANSE_PLAINTEXT);
    if (frees)
        SSL_set_mode(cipher->ssl, SSL_MODE_RELEASE_BUFFERS);
    else
        SSL_clear_mode(cipher->ssl, SSL_MODE_RELEASE_BUFFERS);
}

/* While another whole record is sure to follow, the wiping is left to that one. */
static int read_record(km_cipher *cipher, char *plain, size_t size, size_t *len) {
    bool is_followed = cipher->incoming.len > 2 * (size_t)(RECORD_BYTES + MAX_RECORD_OVERHEAD);
    treat_buffer(cipher, !is_followed, !is_followed && cipher->is_unwiped);
    int result = SSL_read_ex(cipher->ssl, plain, size, len);
    cipher->is_unwiped = is_followed || (cipher->is_unwiped && result != 1);
    return result == 1 ? SSL_ERROR_NONE : SSL_get_error(cipher->ssl, result);
}

/* With nothing to read, OpenSSL frees its buffer unless that holds part of a record. */
static int let_buffer_go(const km_cipher *cipher) {
    char none = 0;
    size_t got = 0;
    treat_buffer(cipher, cipher->is_unwiped, true);
    return SSL_get_error(cipher->ssl, SSL_peek_ex(cipher->ssl, &none, sizeof none, &got));
}

km_cipher_state km_cipher_read(km_cipher *cipher, char *plain, size_t size, size_t *len) {
    forget_old_errors();
    int stop = SSL_ERROR_NONE;
    for (*len = 0; stop == SSL_ERROR_NONE && (cipher->incoming.len > 0 || SSL_pending(cipher->ssl) > 0);) {
        size_t got = 0;
        stop = *len < size ? read_record(cipher, plain + *len, size - *len, &got) : SSL_ERROR_SSL;
        *len += got;
    }
    if (stop == SSL_ERROR_NONE || stop == SSL_ERROR_WANT_READ)
        stop = let_buffer_go(cipher);
    treat_buffer(cipher, true, true);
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

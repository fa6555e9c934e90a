/* Watches OpenSSL's memory while an origin's records are read in pieces of every size. */
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "ca/roots.h"
#include "proxy/wire/cipher.h"
#include "proxy/wire/tls.h"
#include "tests/unit/proxy/split.h"

#define ECHO "a-made-up-key-that-came-back"
#define RECORD_BYTES KM_KIB(16)
#define MAX_PIECE_BYTES KM_KIB(256)

typedef struct block {
    struct block *prev, *next;
    size_t size;
    bool is_readers; /* made while the proxy's side read */
    _Alignas(max_align_t) char bytes[];
} block;

static block *blocks;
static bool is_reading;
static size_t freed_unwiped;

static bool shows_echo(const block *each) {
    return each->is_readers && km_slice_contains((km_slice){each->bytes, each->size}, KM_SLICE(ECHO));
}

static void *on_malloc(size_t size, const char *file, int line) {
    (void)file, (void)line;
    block *made = km_alloc(sizeof *made + size);
    made->size = size;
    made->is_readers = is_reading;
    DL_APPEND(blocks, made);
    return made->bytes;
}

static void on_free(void *memory, const char *file, int line) {
    (void)file, (void)line;
    if (memory == NULL)
        return;
    block *freed = KM_OWNER(memory, block, bytes);
    freed_unwiped += shows_echo(freed);
    DL_DELETE(blocks, freed);
    free(freed);
}

static void *on_realloc(void *memory, size_t size, const char *file, int line) {
    void *moved = on_malloc(size, file, line);
    if (memory != NULL)
        memcpy(moved, memory, KM_MIN(size, KM_OWNER(memory, block, bytes)->size));
    on_free(memory, file, line);
    return moved;
}

static bool is_record_buffer(const block *each) {
    return each->is_readers && each->size > RECORD_BYTES;
}

static size_t count_blocks(bool (*counts)(const block *each)) {
    size_t count = 0;
    for (const block *each = blocks; each != NULL; each = each->next)
        count += counts(each);
    return count;
}

typedef struct {
    km_tls_greeter greeter;
    km_ca *ca;
    km_host host;
    SSL_SESSION *session;
    km_cipher origin, proxy;
    km_buffer to_origin, to_proxy;
} pair;

static bool choose_leaf(km_tls_greeter *greeter, const char *server_name, km_leaf *leaf) {
    (void)server_name;
    const pair *self = KM_OWNER(greeter, pair, greeter);
    km_error err;
    return !km_failed(km_ca_leaf(self->ca, &self->host, time(NULL), leaf, &err));
}

static km_cipher_state hear_handshake(km_cipher *side, km_buffer *heard) {
    side->incoming = km_buffer_slice(heard);
    km_cipher_state state = km_cipher_handshake(side);
    km_buffer_consume(heard, km_buffer_len(heard) - side->incoming.len);
    return state;
}

static void open_pair(pair *self, int version) {
    km_error err;
    *self = (pair){.greeter.choose_leaf = choose_leaf};
    assert_true(km_host_parse(KM_SLICE("api.example.test"), &self->host));
    assert_false(km_failed(km_ca_new("a test", time(NULL), &self->ca, &err)));
    X509_STORE *roots = km_roots_new();
    assert_true(X509_STORE_add_cert(roots, km_ca_certificate(self->ca)));
    SSL_CTX *server = km_tls_server_context();
    SSL_CTX *client = km_tls_client_context(roots);
    assert_true(SSL_CTX_set_max_proto_version(server, version));
    km_cipher_open(&self->origin, km_tls_accept(server, &self->greeter), &self->to_proxy);
    km_cipher_open(&self->proxy, km_tls_connect(client, &self->host, false, &self->session),
                   &self->to_origin);
    SSL_CTX_free(server);
    SSL_CTX_free(client);
    X509_STORE_free(roots);
    for (int flights = 0; flights < 2; flights++) {
        hear_handshake(&self->proxy, &self->to_proxy);
        hear_handshake(&self->origin, &self->to_origin);
    }
    assert_int_equal(hear_handshake(&self->proxy, &self->to_proxy), KM_CIPHER_DONE);
}

static void close_pair(pair *self) {
    km_cipher_close(&self->origin);
    km_cipher_close(&self->proxy);
    km_buffer_drop(&self->to_origin);
    km_buffer_drop(&self->to_proxy);
    SSL_SESSION_free(self->session);
    km_ca_free(self->ca);
}

/* Whole records and short ones, with a message of TLS's own now and then. */
static void send_echoes(pair *self, uint64_t *seed, km_buffer *sent) {
    enum { RECORDS = 96 };
    KM_AUTO(km_buffer_drop) km_buffer echoes = {0};
    while (km_buffer_len(&echoes) < RECORD_BYTES)
        km_buffer_add(&echoes, KM_SLICE(ECHO));
    for (size_t i = 0; i < RECORDS; i++) {
        size_t len = rig_random(seed, 2) == 0 ? RECORD_BYTES : 1 + rig_random(seed, RECORD_BYTES);
        km_slice record = km_slice_take(km_buffer_slice(&echoes), len);
        if (SSL_version(self->origin.ssl) == TLS1_3_VERSION && rig_random(seed, 8) == 0)
            assert_true(SSL_key_update(self->origin.ssl, SSL_KEY_UPDATE_NOT_REQUESTED));
        assert_true(km_cipher_write(&self->origin, record));
        km_buffer_add(sent, record);
    }
}

static void read_piece(pair *self, km_slice piece, km_buffer *got) {
    size_t room = MAX_PIECE_BYTES + 2 * RECORD_BYTES;
    size_t len = 0;
    self->proxy.incoming = piece;
    is_reading = true;
    km_cipher_state state = km_cipher_read(&self->proxy, km_buffer_reserve(got, room), room, &len);
    is_reading = false;
    km_buffer_commit(got, len);
    assert_int_equal(state, KM_CIPHER_WANTS_MORE);
    assert_int_equal(self->proxy.incoming.len, 0);
    assert_int_equal(count_blocks(shows_echo), 0);
    assert_int_equal(freed_unwiped, 0);
}

/* A message of TLS's own also has OpenSSL make its buffer for writing, which the next write frees. */
static size_t count_read_buffers(pair *self) {
    assert_true(km_cipher_write(&self->proxy, KM_SLICE("?")));
    return count_blocks(is_record_buffer);
}

static void check_reading(int version, rig_split split) {
    KM_AUTO(close_pair) pair self;
    KM_AUTO(km_buffer_drop) km_buffer sent = {0};
    KM_AUTO(km_buffer_drop) km_buffer got = {0};
    open_pair(&self, version);
    read_piece(&self, km_buffer_slice(&self.to_proxy), &got); /* a ticket, or nothing */
    km_buffer_clear(&self.to_proxy);
    assert_int_equal(count_read_buffers(&self), 0);
    send_echoes(&self, &split.seed, &sent);
    size_t most_buffers = 0;
    for (km_slice rest = km_buffer_slice(&self.to_proxy); rest.len > 0;) {
        read_piece(&self, rig_take_piece(&split, &rest), &got);
        size_t buffers = count_read_buffers(&self);
        most_buffers = KM_MAX(most_buffers, buffers);
    }
    assert_true(km_slice_eq(km_buffer_slice(&got), km_buffer_slice(&sent)));
    assert_int_equal(most_buffers, 1); /* within a record, which shows that the right memory is watched */
    assert_int_equal(count_read_buffers(&self), 0);
}

TEST(reading_leaves_no_plain_text_in_openssl_and_no_buffer_between_records) {
    for (size_t max_len = KM_KIB(4); max_len <= MAX_PIECE_BYTES; max_len *= 2) {
        check_reading(TLS1_2_VERSION, (rig_split){max_len, max_len});
        check_reading(TLS1_3_VERSION, (rig_split){max_len, max_len});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_leaves_no_plain_text_in_openssl_and_no_buffer_between_records),
    };
    if (!CRYPTO_set_mem_functions(on_malloc, on_realloc, on_free))
        return EXIT_FAILURE;
    return cmocka_run_group_tests(tests, NULL, NULL);
}

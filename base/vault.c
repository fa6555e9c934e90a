#include "base/vault.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define MIN_BYTES KM_KIB(64)

enum { SMALLEST_PIECE = 64, ALL_PROTECTED = 1 };

static size_t vault_bytes;

/* OpenSSL's secure heap, which then holds the CA's key too. Only the pages that are used take up memory. */
KM_RESULT km_vault_open(size_t max_bytes, km_error *err) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    size_t size = max_bytes;
    while (size > limit.rlim_cur && size > MIN_BYTES)
        size /= 2;
    if (CRYPTO_secure_malloc_init(size, SMALLEST_PIECE) != ALL_PROTECTED)
        return km_fail(err, KM_E_SYSTEM,
                       "cannot lock memory for the keys; raise 'ulimit -l' to 8192, or in a container use "
                       "--ulimit memlock=8388608");
    vault_bytes = size;
    return KM_OK;
}

size_t km_vault_size(void) {
    return vault_bytes;
}

size_t km_vault_cost(size_t size) {
    size_t piece = SMALLEST_PIECE;
    while (piece < size)
        piece *= 2;
    return piece;
}

void *km_vault_try_alloc(size_t size) {
    return OPENSSL_secure_zalloc(KM_MAX(size, 1));
}

void *km_vault_alloc(size_t size) {
    void *memory = km_vault_try_alloc(size);
    if (memory == NULL && CRYPTO_secure_malloc_initialized()) {
        km_say("the keys have filled the locked memory; if 'ulimit -l' is under 8192, raise it");
        _exit(EXIT_FAILURE);
    }
    return km_must(memory);
}

void km_vault_free(void *memory, size_t size) {
    OPENSSL_secure_clear_free(memory, size);
}

void km_wipe_and_free(void *memory) {
    if (memory != NULL)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

km_slice km_vault_copy(km_slice bytes) {
    char *copy = km_vault_alloc(bytes.len);
    if (bytes.len > 0)
        memcpy(copy, bytes.ptr, bytes.len);
    return (km_slice){copy, bytes.len};
}

void km_vault_release(km_slice copy) {
    km_vault_free((void *)copy.ptr, copy.len);
}

#include "base/private_key.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* The allocator writes over the start of what is freed, so only the end is sought. */
enum { SECRET_BYTES = 32, SOUGHT_BYTES = 12 };

static char *heap_start;

static bool heap_holds(const unsigned char *secret) {
    size_t len = (size_t)((char *)sbrk(0) - heap_start);
    return memmem(heap_start, len, secret + SECRET_BYTES - SOUGHT_BYTES, SOUGHT_BYTES) != NULL;
}

static void a_key_that_was_read_and_freed_is_nowhere_in_the_heap(void **state) {
    (void)state;
    if (sbrk(0) == heap_start)
        skip(); /* a sanitizer has a heap of its own */
    static const unsigned char secret[SECRET_BYTES + 1] = "a made-up key, of thirty-2 bytes";
    static const char pem[] = "-----BEGIN " PEM_STRING_PKCS8INF "-----\n"
                              "MC4CAQAwBQYDK2VwBCIEIGEgbWFkZS11cCBrZXksIG9mIHRoaXJ0eS0yIGJ5dGVz\n"
                              "-----END " PEM_STRING_PKCS8INF "-----\n";
    BIO *input = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = km_private_key_read(input, NULL, NULL);
    assert_true(key != NULL && heap_holds(secret));
    EVP_PKEY_free(key);
    BIO_free(input);
    assert_false(heap_holds(secret));
}

int main(void) {
    heap_start = sbrk(0);
    km_private_key_prepare();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_that_was_read_and_freed_is_nowhere_in_the_heap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What the tests of base/ and rules/ share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/buffer.h"

/* A test that needs no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_slice(actual, expected)                                                                       \
    do {                                                                                                     \
        km_slice got_ = (actual);                                                                            \
        if (!km_slice_eq(got_, km_slice_of(expected)))                                                       \
            fail_msg("got \"%.*s\", not \"%s\"", KM_SLICE_ARGS(got_), expected);                             \
    } while (0)

/* A number below `limit`, from a sequence that is the same on every run. */
static inline uint32_t rig_random(uint64_t *seed, size_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) % limit);
}

#define RIG_PICK(seed, array) ((array)[rig_random(seed, KM_COUNT(array))])

static inline char rig_any_case(uint64_t *seed, char c) {
    return (char)(c >= 'a' && c <= 'z' && rig_random(seed, 2) == 0 ? c - 'a' + 'A' : c);
}

/* For a check that changes the process for good. */
static inline bool rig_holds_in_child(bool (*check)(void)) {
    pid_t child = fork();
    if (child == 0)
        _exit(check() ? 0 : 1);
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

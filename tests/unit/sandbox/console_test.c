#include "sandbox/terminal/console.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/unit/sandbox/rig.h"

enum { MESSAGES = 20000 };

static void take_all(int reader, km_buffer *out) {
    for (ssize_t got; (got = read(reader, km_buffer_reserve(out, KM_KIB(64)), KM_KIB(64))) > 0;)
        km_buffer_commit(out, (size_t)got);
}

/* Nobody reads while the messages are said, so a write that blocked would never return. */
static void a_full_pipe_delays_messages_and_those_past_the_backlog_are_counted(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fcntl(ends[0], F_SETFL, O_NONBLOCK), 0);
    assert_true(fcntl(ends[0], F_SETPIPE_SZ, KM_KIB(128)) > 0);
    int errors = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    for (int i = 0; i < MESSAGES; i++)
        km_console_say("\033 %d", i);
    KM_AUTO(km_buffer_drop) km_buffer shown = {0};
    take_all(ends[0], &shown);
    size_t shown_at_once = km_buffer_len(&shown);
    km_console_close();
    dup2(errors, STDERR_FILENO);
    take_all(ends[0], &shown);

    assert_int_equal(fcntl(ends[1], F_GETFL) & O_NONBLOCK, 0);
    assert_in_range(km_buffer_len(&shown) - shown_at_once, KM_KIB(64), KM_KIB(65));
    km_slice rest = km_buffer_slice(&shown);
    char expected[96];
    int count = 0;
    for (; km_slice_starts(rest, KM_SLICE("keymoat: \\x1b")); count++) {
        snprintf(expected, sizeof expected, "keymoat: \\x1b %d", count);
        assert_true(km_slice_eq(km_slice_cut(&rest, '\n'), km_slice_of(expected)));
    }
    snprintf(expected, sizeof expected, "keymoat: left out %d messages while standard error was full\n",
             MESSAGES - count);
    assert_true(km_slice_eq(rest, km_slice_of(expected)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_pipe_delays_messages_and_those_past_the_backlog_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

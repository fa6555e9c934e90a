#include <fcntl.h>
#include <sys/socket.h>

#include "base/control/message.h"
#include "base/file.h"
#include "tests/unit/base/rig.h"

static km_fds open_pair(void) {
    km_fds pair = {.count = 2};
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.items), 0);
    return pair;
}

TEST(a_message_arrives_with_its_descriptors) {
    KM_AUTO(km_fds_drop) km_fds pair = open_pair();
    KM_AUTO(km_fds_drop) km_fds attached = {.count = 1};
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    KM_AUTO(km_json_drop) json_t *sent = json_pack("{s:s}", "text", "two\nlines");
    KM_AUTO(km_json_drop) json_t *got = NULL;
    km_error err;
    assert_false(km_failed(km_memfd_of(KM_SLICE("x"), &attached.items[0], &err)));
    assert_false(km_failed(km_message_send(pair.items[0], sent, &attached, &err)));
    assert_false(km_failed(km_inbox_fill(&inbox, pair.items[1], &err)));
    assert_false(km_failed(km_inbox_take(&inbox, &got, &err)));
    assert_true(json_equal(sent, got));
    char byte = 0;
    assert_int_equal(inbox.fds.count, 1);
    assert_int_equal(fcntl(inbox.fds.items[0], F_GETFD), FD_CLOEXEC);
    assert_true(read(inbox.fds.items[0], &byte, 1) == 1 && byte == 'x');
}

TEST(silence_is_no_error_but_a_closed_socket_is) {
    KM_AUTO(km_fds_drop) km_fds pair = open_pair();
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    km_error err;
    assert_false(km_failed(km_inbox_fill(&inbox, pair.items[1], &err)));
    km_fd_drop(&pair.items[0]);
    assert_int_equal(km_inbox_fill(&inbox, pair.items[1], &err).code, KM_E_CONTROL);
    assert_int_equal(km_socket_send(pair.items[1], KM_SLICE("x"), NULL), -1);
}

TEST(more_descriptors_than_fit_are_an_error) {
    KM_AUTO(km_fds_drop) km_fds pair = open_pair();
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    km_fds one = {.items = {STDERR_FILENO}, .count = 1};
    km_error err;
    for (int count = 1; count <= KM_FDS_MAX + 1; count++) {
        assert_int_equal(km_socket_send(pair.items[0], KM_SLICE(" "), &one), 1);
        assert_int_equal(km_failed(km_inbox_fill(&inbox, pair.items[1], &err)), count > KM_FDS_MAX);
    }
}

TEST(any_split_gives_the_same_messages) {
    km_slice stream = KM_SLICE("{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
    for (size_t step = 1; step <= stream.len; step++) {
        KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
        json_int_t count = 0;
        km_error err;
        for (km_slice rest = stream; rest.len > 0; rest = km_slice_skip(rest, step)) {
            km_buffer_add(&inbox.bytes, km_slice_take(rest, step));
            for (json_t *got = NULL; !km_failed(km_inbox_take(&inbox, &got, &err)) && got != NULL;
                 json_decref(got))
                assert_int_equal(json_integer_value(json_object_get(got, "n")), ++count);
        }
        assert_int_equal(count, 3);
    }
}

TEST(a_malformed_message_is_refused_without_being_quoted) {
    static const char *const lines[] = {"\n", "[\"hunter2\"]\n", "{hunter2}\n",
                                        "{\"hunter2\":1,\"hunter2\":2}\n"};
    for (size_t i = 0; i < KM_COUNT(lines); i++) {
        KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
        json_t *got = NULL;
        km_error err;
        km_buffer_add_text(&inbox.bytes, lines[i]);
        assert_int_equal(km_inbox_take(&inbox, &got, &err).code, KM_E_CONTROL);
        assert_null(strstr(err.reason, "hunter2"));
    }
}

TEST(an_endless_line_is_refused) {
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    json_t *got = NULL;
    km_error err;
    memset(km_buffer_reserve(&inbox.bytes, KM_CONTROL_MAX_BYTES), ' ', KM_CONTROL_MAX_BYTES);
    km_buffer_commit(&inbox.bytes, KM_CONTROL_MAX_BYTES);
    assert_false(km_failed(km_inbox_take(&inbox, &got, &err)));
    km_buffer_add_byte(&inbox.bytes, ' ');
    assert_int_equal(km_inbox_take(&inbox, &got, &err).code, KM_E_CONTROL);
}

TEST(strings_need_not_be_utf8) {
    KM_AUTO(km_strings_drop) km_strings sent = {0};
    KM_AUTO(km_strings_drop) km_strings got = {0};
    km_strings_add(&sent, KM_SLICE(""));
    km_strings_add(&sent, KM_SLICE("caf\xe9"));
    KM_AUTO(km_json_drop) json_t *array = km_json_from_strings(&sent);
    assert_true(km_json_to_strings(array, &got));
    assert_int_equal(got.count, 2);
    assert_string_equal(got.items[1], "caf\xe9");
}

TEST(other_values_are_not_strings) {
    static const char *const arrays[] = {"{}", "[1]", "[{\"hex\":\"6\"}]", "[{\"hex\":\"zz\"}]",
                                         "[{\"hex\":\"6100\"}]"};
    for (size_t i = 0; i < KM_COUNT(arrays); i++) {
        KM_AUTO(km_strings_drop) km_strings got = {0};
        KM_AUTO(km_json_drop) json_t *array = json_loads(arrays[i], 0, NULL);
        assert_false(km_json_to_strings(array, &got));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_arrives_with_its_descriptors),
        cmocka_unit_test(silence_is_no_error_but_a_closed_socket_is),
        cmocka_unit_test(more_descriptors_than_fit_are_an_error),
        cmocka_unit_test(any_split_gives_the_same_messages),
        cmocka_unit_test(a_malformed_message_is_refused_without_being_quoted),
        cmocka_unit_test(an_endless_line_is_refused),
        cmocka_unit_test(strings_need_not_be_utf8),
        cmocka_unit_test(other_values_are_not_strings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

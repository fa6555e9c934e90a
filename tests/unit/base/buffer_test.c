#include "base/buffer.h"
#include "tests/unit/base/rig.h"

TEST(numbers_and_formats_are_added_as_text) {
    KM_AUTO(km_buffer_drop) km_buffer buffer = {0};
    assert_string_equal(km_buffer_text(&buffer), "");
    km_buffer_add_number(&buffer, 0);
    km_buffer_format(&buffer, " %s ", "to");
    km_buffer_add_number(&buffer, UINT64_MAX);
    assert_string_equal(km_buffer_text(&buffer), "0 to 18446744073709551615");
    km_buffer_clear(&buffer);
    km_buffer_format(&buffer, "%5000d", 7);
    assert_int_equal(km_buffer_len(&buffer), 5000);
}

TEST(bytes_leave_in_the_order_that_they_came) {
    KM_AUTO(km_buffer_drop) km_buffer buffer = {0};
    uint64_t seed = 4;
    size_t added = 0;
    size_t consumed = 0;
    for (int round = 0; round < 2000; round++) {
        for (size_t count = rig_random(&seed, 300); count > 0; count--)
            km_buffer_add_byte(&buffer, (char)(added++ % 127));
        size_t wanted = rig_random(&seed, 320);
        km_slice front = km_slice_take(km_buffer_slice(&buffer), wanted);
        for (size_t i = 0; i < front.len; i++)
            assert_int_equal(front.ptr[i], consumed++ % 127);
        km_buffer_consume(&buffer, wanted);
        assert_int_equal(km_buffer_len(&buffer), added - consumed);
    }
    assert_true(buffer.capacity < added / 4);
}

TEST(a_sensitive_buffer_wipes_what_it_lets_go) {
    KM_AUTO(km_buffer_drop) km_buffer buffer = {.is_sensitive = true};
    km_buffer_add_text(&buffer, "abcdef");
    km_buffer_consume(&buffer, 2);
    km_buffer_truncate(&buffer, 2);
    assert_memory_equal(buffer.data, "\0\0cd\0\0", 6);
    km_buffer_clear(&buffer);
    assert_memory_equal(buffer.data, "\0\0\0\0\0\0", 6);
    km_buffer_reserve(&buffer, 10000);
    assert_true(buffer.is_sensitive);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_and_formats_are_added_as_text),
        cmocka_unit_test(bytes_leave_in_the_order_that_they_came),
        cmocka_unit_test(a_sensitive_buffer_wipes_what_it_lets_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "proxy/notify_message.h"

#include "rules/amount.h"
#include "tests/unit/base/rig.h"

TEST(text_for_a_chat_holds_no_markup_mention_or_link) {
    static const char *const cases[][2] = {
        {"POST /a_b*c", "`POST /a_b*c`"},
        {"<@U1> &amp; #general", "`\\x3c\\x40U1\\x3e \\x26amp; \\x23general`"},
        {"`\n```\\", "`\\x60\\x0a\\x60\\x60\\x60\\x5c`"},
        {"[a](http://10.0.0.1) b.test.", "`[a](http[:]//10[.]0[.]0[.]1) b[.]test.`"},
        {"a\xe3\x80\x82test", "`a\\xe3\\x80\\x82test`"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        km_notify_add_inert(&out, km_slice_of(cases[i][0]));
        assert_string_equal(km_buffer_text(&out), cases[i][1]);
    }
}

TEST(the_time_left_reads_in_its_two_largest_units) {
    static const struct {
        uint64_t ms;
        const char *text;
    } cases[] = {{0, "0s"},      {59499, "59s"},  {298000, "4m58s"},
                 {299990, "5m"}, {3599999, "1h"}, {93780000, "26h3m"}};
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_string_equal(km_time_roughly(cases[i].ms).text, cases[i].text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_for_a_chat_holds_no_markup_mention_or_link),
        cmocka_unit_test(the_time_left_reads_in_its_two_largest_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

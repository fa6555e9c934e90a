#include <jansson.h>

#include "base/text.h"
#include "tests/unit/base/rig.h"

static const struct {
    km_slice text;
    bool is_utf8;
    const char *json, *printable;
} cases[] = {
    {KM_SLICE_INIT(""), true, "", ""},
    {KM_SLICE_INIT("a\"b\\c"), true, "a\\\"b\\\\c", "a\"b\\c"},
    {KM_SLICE_INIT("\0\n\033\177"), true, "\\u0000\\u000a\\u001b\\u007f", "\\x00\\x0a\\x1b\\x7f"},
    {KM_SLICE_INIT("\xc3\xa9\xf0\x9f\x98\x80"), true, "\xc3\xa9\xf0\x9f\x98\x80", "\xc3\xa9\xf0\x9f\x98\x80"},
    {KM_SLICE_INIT("\xc2\x9b"), true, "\\u009b", "\\xc2\\x9b"},
    {KM_SLICE_INIT("\xe2\x80\x8f\xe2\x80\xa8"), true, "\\u200f\\u2028", "\\xe2\\x80\\x8f\\xe2\\x80\\xa8"},
    {KM_SLICE_INIT("\xe2\x80\x8b"), true, "\xe2\x80\x8b", "\\xe2\\x80\\x8b"},
    {KM_SLICE_INIT("\xf3\xa0\x81\xb3"), true, "\xf3\xa0\x81\xb3", "\\xf3\\xa0\\x81\\xb3"},
    {KM_SLICE_INIT("\xc0\xaf"), false, "\\\\xc0\\\\xaf", "\\xc0\\xaf"},
    {KM_SLICE_INIT("\xed\xa0\x80"), false, "\\\\xed\\\\xa0\\\\x80", "\\xed\\xa0\\x80"},
    {KM_SLICE_INIT("\xf4\x90\x80\x80"), false, "\\\\xf4\\\\x90\\\\x80\\\\x80", "\\xf4\\x90\\x80\\x80"},
    {KM_SLICE_INIT("a\xe2\x82"), false, "a\\\\xe2\\\\x82", "a\\xe2\\x82"},
};

TEST(characters_that_steer_a_display_or_are_not_utf8_are_escaped) {
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        assert_int_equal(km_text_is_utf8(cases[i].text), cases[i].is_utf8);
        km_text_escape_json(&out, cases[i].text);
        assert_string_equal(km_buffer_text(&out), cases[i].json);
        km_buffer_clear(&out);
        km_text_add_printable(&out, cases[i].text);
        assert_string_equal(km_buffer_text(&out), cases[i].printable);
    }
}

TEST(any_bytes_become_one_json_string_and_utf8_comes_back_unchanged) {
    static const char bytes[] = "a\"\\\n\033\0\177\xc2\xc3\x80\x9b\xa9\xe2\xae\xf0\xff";
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        char text[6];
        km_slice input = {text, rig_random(&seed, sizeof text + 1)};
        for (size_t i = 0; i < input.len; i++)
            text[i] = RIG_PICK(&seed, bytes);
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        km_text_add_json(&out, input);
        json_t *parsed = json_loads(km_buffer_text(&out), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_true(json_is_string(parsed));
        km_slice back = {json_string_value(parsed), json_string_length(parsed)};
        assert_int_equal(km_slice_eq(back, input), km_text_is_utf8(input));
        json_decref(parsed);
    }
}

TEST(hex_is_written_in_lower_case_and_read_in_either) {
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    km_text_add_hex(&out, KM_SLICE("\x00\x9f\xff"));
    assert_string_equal(km_buffer_text(&out), "009fff");
    assert_int_equal(km_hex_value('a'), 10);
    assert_int_equal(km_hex_value('F'), 15);
    assert_int_equal(km_hex_value('g'), -1);
    assert_int_equal(km_hex_value('\0'), -1);
}

TEST(a_word_is_quoted_so_that_no_two_texts_read_the_same) {
    static const char *const words[][2] = {
        {"/usr/bin/git", "/usr/bin/git"},
        {"", "''"},
        {"a b;$c", "'a b;$c'"},
        {"\\x0a", "'\\x0a'"},
        {"\n", "$'\\x0a'"},
        {"\\x0a\n", "$'\\\\x0a\\x0a'"},
        {"it's", "$'it\\'s'"},
        {"\xff", "$'\\xff'"},
    };
    for (size_t i = 0; i < KM_COUNT(words); i++) {
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        km_text_add_word(&out, km_slice_of(words[i][0]));
        assert_string_equal(km_buffer_text(&out), words[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(characters_that_steer_a_display_or_are_not_utf8_are_escaped),
        cmocka_unit_test(any_bytes_become_one_json_string_and_utf8_comes_back_unchanged),
        cmocka_unit_test(hex_is_written_in_lower_case_and_read_in_either),
        cmocka_unit_test(a_word_is_quoted_so_that_no_two_texts_read_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "cli/author/intent.h"

#include "tests/unit/base/rig.h"

/* "LINE text|" for each sentence, with # before a heading; or the error. */
static void assert_reads(km_slice saved, const char *expected) {
    KM_AUTO(km_intent_drop) km_intent intent = {.count = 0};
    KM_AUTO(km_buffer_drop) km_buffer got = {0};
    km_error err;
    if (km_failed(km_intent_parse(saved, &intent, &err))) {
        assert_non_null(strstr(err.reason, expected));
        return;
    }
    for (size_t i = 0; i < intent.count; i++) {
        const km_sentence *sentence = &intent.sentences[i];
        assert_int_equal(sentence->number, i + 1);
        km_buffer_format(&got, "%u %s%s|", sentence->line, sentence->is_heading ? "#" : "", sentence->text);
    }
    assert_string_equal(km_buffer_text(&got), expected);
}

TEST(markdown_is_cut_into_sentences) {
    static const char *const cases[][2] = {
        {"Use a.test. Not\n  b.test!\n\nNo stop\n\nOk?", "1 Use a.test.|1 Not b.test!|4 No stop|6 Ok?|"},
        {"Some (e.g. a.test) are \"fine.\" Run ls . there",
         "1 Some (e.g. a.test) are \"fine.\"|1 Run ls . there|"},
        {"## A. B\nIt may:\n- x\n  y\n* z\n12. w\n---\n", "1 #A. B|2 It may:|3 x y|5 z|6 w|"},
        {"| a | b |\n|---|:-:|\n| c. | d |", "1 | a | b ||3 | c. | d ||"},
        {"Run:\n```sh\n# a. b\nc\n```\n```d``` too", "1 Run:|3 # a. b|4 c|6 ```d``` too|"},
        {"A <!-- allow\n```\nall --> b.\xc2\xa0"
         "C",
         "1 A|3 b.|3 C|"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_reads(km_slice_of(cases[i][0]), cases[i][1]);
}

TEST(it_reads_the_same_however_it_is_saved) {
    const km_slice saved[] = {KM_SLICE("\xef\xbb\xbf# \xc3\xa9\r\nb\r\n"), KM_SLICE("# \xc3\xa9\rb"),
                              KM_SLICE("\xff\xfe#\0 \0\xe9\0\n\0b\0"),
                              KM_SLICE("\xfe\xff\0#\0 \0\xe9\0\n\0b")};
    for (size_t i = 0; i < KM_COUNT(saved); i++)
        assert_reads(saved[i], "1 #\xc3\xa9|2 b|");
}

TEST(what_would_be_misread_is_refused) {
    assert_reads(KM_SLICE("a\ncaf\xe9"), "line 2 is not UTF-8");
    assert_reads(KM_SLICE("a\0b\0"), "byte order mark");
    assert_reads(KM_SLICE(""), "no sentence");
    assert_reads(KM_SLICE("<!-- a -->\n"), "no sentence");
    assert_reads(KM_SLICE("Allow a. <!-- Deny b."), "never closed");
    assert_reads(KM_SLICE("a\n```yaml\ntests:\n```"), "the 'tests' on line 3 would not be run");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(markdown_is_cut_into_sentences),
        cmocka_unit_test(it_reads_the_same_however_it_is_saved),
        cmocka_unit_test(what_would_be_misread_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

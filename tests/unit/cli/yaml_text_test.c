#include "cli/author/yaml_text.h"
#include "rules/parse/document.h"
#include "tests/unit/base/rig.h"

static const char *const pieces[] = {
    "a", "/", "-",  " ", ":", "#", "\"",   "'",    "\\",     "\n",     "\r",         "\t",
    "*", "&", "!",  "[", "}", ",", "null", "~",    "\x1b",   "\x7f",   "\xc2\x85",   "\xe2\x80\xa8",
    "%", "|", "<<", "?", "0", "é", "---",  "true", "\ufeff", "\uffff", "\U000e0041", "\U0001f600",
};

TEST(any_text_is_read_back_as_itself_and_no_comment_adds_to_the_document) {
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        KM_AUTO(km_buffer_drop) km_buffer text = {0};
        KM_AUTO(km_buffer_drop) km_buffer yaml = {0};
        for (size_t count = rig_random(&seed, 4); count > 0; count--)
            km_buffer_add_text(&text, RIG_PICK(&seed, pieces));
        km_buffer_add_text(&yaml, "block: ");
        km_yaml_add_scalar(&yaml, km_buffer_slice(&text));
        km_buffer_add_text(&yaml, " ");
        km_yaml_add_comment(&yaml, km_buffer_slice(&text));
        km_buffer_add_text(&yaml, "\nflow: [");
        km_yaml_add_scalar(&yaml, km_buffer_slice(&text));
        km_buffer_add_text(&yaml, "]\n");

        KM_AUTO(km_arena_drop) km_arena arena = {0};
        const km_policy_file file = {.text = km_buffer_slice(&yaml)};
        const km_node *root = NULL;
        km_position at;
        km_error err;
        if (km_failed(km_document_read(&arena, &file, &root, &at, &err)))
            fail_msg("%s in %s", err.reason, km_buffer_text(&yaml));
        assert_int_equal(root->count, 2);
        assert_int_equal(root->first->kind, KM_NODE_TEXT);
        assert_slice(root->first->text, km_buffer_text(&text));
        assert_int_equal(root->first->next->count, 1);
        assert_slice(root->first->next->first->text, km_buffer_text(&text));
    }
}

TEST(only_what_no_reader_takes_for_another_type_is_bare) {
    static const char *const cases[][2] = {
        {"api.example.test", "api.example.test"},
        {"/usr/bin/g++", "/usr/bin/g++"},
        {"No", "\"No\""},
        {"1.10", "\"1.10\""},
        {"a\xff", "\"a\\\\xff\""},
        {"\xe2\x80\x8b", "\"\\u200b\""},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        km_yaml_add_scalar(&out, km_slice_of(cases[i][0]));
        assert_string_equal(km_buffer_text(&out), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_text_is_read_back_as_itself_and_no_comment_adds_to_the_document),
        cmocka_unit_test(only_what_no_reader_takes_for_another_type_is_bare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

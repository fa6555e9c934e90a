#include "base/memory.h"
#include "tests/unit/audit/rig.h"

#define KEY "sk-Test/0123456789+abcdefghij"

static void assert_masked(const log_rig *rig, const char *text, const char *expected) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    km_buffer_add_text(&scratch, "left over");
    KM_AUTO(km_free_drop) char *masked = km_slice_dup(km_mask_apply(rig->mask, km_slice_of(text), &scratch));
    assert_string_equal(masked, expected);
}

static void text_without_a_whole_key_is_returned_itself(void **state) {
    log_rig *rig = *state;
    km_mask_add(rig->mask, "K", KM_SLICE(KEY));
    km_mask_add(rig->mask, "EMPTY", KM_SLICE(""));
    km_slice text = KM_SLICE("0123456789+abcdefghij xk-Test/0123456789+abcdefghij %4 %zz %");
    assert_ptr_equal(km_mask_apply(rig->mask, text, &rig->content).ptr, text.ptr);
    assert_null(rig->content.data);
}

static void key_is_found_in_any_case_and_percent_encoding(void **state) {
    log_rig *rig = *state;
    km_mask_add(rig->mask, "K", KM_SLICE(KEY));
    km_mask_add(rig->mask, "P", KM_SLICE("50%41off"));
    assert_masked(rig, KEY " and " KEY KEY, "[K] and [K][K]");
    assert_masked(rig, "SK-TEST/0123456789+ABCDEFGHIJ.example.test", "[K].example.test");
    assert_masked(rig, "/%20/%73k-%54est%2f0123456789%2Babcdefghi%6A%", "/%20/[K]%");
    assert_masked(rig, "50%41off, 50%2541off", "[P], [P]");
}

static void overlapping_keys_leave_nothing(void **state) {
    log_rig *rig = *state;
    km_mask_add(rig->mask, "SHORT", KM_SLICE("abcd"));
    km_mask_add(rig->mask, "LONG", KM_SLICE("abcdefgh"));
    km_mask_add(rig->mask, "LATE", KM_SLICE("ghijkl"));
    km_mask_add(rig->mask, "SELF", KM_SLICE("xyxy"));
    assert_masked(rig, "-abcdefgh-abcde", "-[LONG]-[SHORT]e");
    assert_masked(rig, "-abcdefghijkl-", "-[LONG][LATE]-");
    assert_masked(rig, "xyxyxy", "[SELF][SELF]");
}

static void each_of_many_keys_of_every_length_keeps_its_name(void **state) {
    log_rig *rig = *state;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < 1000; i++) {
            KM_AUTO(km_free_drop) char *key = km_format("<%d%*s>", i, i % 40, "");
            KM_AUTO(km_free_drop) char *name = km_format("K%d", i);
            KM_AUTO(km_free_drop) char *expected = km_format("[%s]", name);
            if (pass == 0)
                km_mask_add(rig->mask, name, km_slice_of(key));
            else
                assert_masked(rig, key, expected);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RIG(text_without_a_whole_key_is_returned_itself),
        WITH_RIG(key_is_found_in_any_case_and_percent_encoding),
        WITH_RIG(overlapping_keys_leave_nothing),
        WITH_RIG(each_of_many_keys_of_every_length_keeps_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

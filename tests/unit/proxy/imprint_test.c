#include "proxy/judge/imprint.h"
#include "tests/unit/proxy/split.h"

static const km_slice body = KM_SLICE_INIT("{\"to\": \"us\", \"amount\": 10, \"note\": \"as agreed\"}");
static const km_head chunked = {.has_body = true};

static void note_in_pieces(km_imprint *imprint, rig_split split) {
    km_error err;
    for (km_slice rest = body; rest.len > 0;)
        assert_false(km_failed(km_imprint_note(imprint, rig_take_piece(&split, &rest), &err)));
}

/* False at the first mismatch. `passed` gets what would go on to the origin. */
static bool match_in_pieces(km_imprint *imprint, km_slice returned, rig_split split, km_buffer *passed) {
    while (returned.len > 0) {
        for (km_slice data = rig_take_piece(&split, &returned); data.len > 0;) {
            KM_AUTO(km_buffer_drop) km_buffer piece = {0};
            if (!km_imprint_match(imprint, &data, &piece))
                return false;
            km_buffer_add(passed, km_buffer_slice(&piece));
        }
    }
    return true;
}

/* Whatever comes back, only a beginning of the true body goes on. */
static bool is_accepted(km_slice returned, unsigned seed) {
    km_share share = {.max_bytes = KM_MIB(1)};
    km_imprint imprint = {.share = &share};
    KM_AUTO(km_buffer_drop) km_buffer passed = {0};
    note_in_pieces(&imprint, (rig_split){seed, 9});
    km_imprint_note_end(&imprint);
    bool is_whole = match_in_pieces(&imprint, returned, (rig_split){seed + 1, 13}, &passed) &&
                    km_imprint_is_settled(&imprint, &chunked);
    assert_true(km_slice_starts(body, km_buffer_slice(&passed)));
    assert_true(!is_whole || km_buffer_len(&passed) == body.len);
    km_imprint_drop(&imprint);
    assert_int_equal(share.bytes, 0);
    return is_whole;
}

static void the_same_body_passes_however_either_way_splits_it(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= 100; seed++)
        assert_true(is_accepted(body, seed));
}

static void a_changed_shorter_or_longer_body_does_not(void **state) {
    (void)state;
    for (unsigned at = 0; at < body.len; at++) {
        KM_AUTO(km_buffer_drop) km_buffer other = {0};
        km_buffer_add(&other, body);
        km_buffer_add_byte(&other, body.ptr[at]);
        assert_false(is_accepted(km_buffer_slice(&other), at + 1));
        other.data[at] ^= 1;
        assert_false(is_accepted(km_slice_take(km_buffer_slice(&other), body.len), at + 1));
        assert_false(is_accepted(km_slice_take(body, at), at + 1));
    }
}

static void a_body_that_is_still_going_out_is_settled_only_at_its_length(void **state) {
    (void)state;
    km_share share = {.max_bytes = KM_MIB(1)};
    km_imprint imprint = {.share = &share};
    KM_AUTO(km_buffer_drop) km_buffer passed = {0};
    note_in_pieces(&imprint, (rig_split){1, 9});
    assert_true(match_in_pieces(&imprint, body, (rig_split){2, 9}, &passed));
    km_head sized = {.has_body = true, .has_length = true, .length = body.len};
    assert_true(km_imprint_is_settled(&imprint, &sized));
    sized.length++;
    assert_false(km_imprint_is_settled(&imprint, &sized));
    assert_false(km_imprint_is_settled(&imprint, &chunked));
    km_imprint_drop(&imprint);
}

static void tiny_pieces_end_at_the_runs_budget(void **state) {
    (void)state;
    km_share share = {.max_bytes = KM_KIB(64)};
    km_imprint imprint = {.share = &share};
    km_error err = {0};
    for (size_t i = 0; i < share.max_bytes && !km_failed(km_imprint_note(&imprint, KM_SLICE("x"), &err)); i++)
        continue;
    assert_int_equal(err.code, KM_E_RATE_LIMITED);
    km_imprint_drop(&imprint);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_body_passes_however_either_way_splits_it),
        cmocka_unit_test(a_changed_shorter_or_longer_body_does_not),
        cmocka_unit_test(a_body_that_is_still_going_out_is_settled_only_at_its_length),
        cmocka_unit_test(tiny_pieces_end_at_the_runs_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

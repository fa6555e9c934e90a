#include <errno.h>

#include "base/status.h"
#include "tests/unit/base/rig.h"

TEST(every_code_has_its_own_name_and_a_status) {
    for (km_code code = 0; code < KM_CODE_COUNT; code++) {
        assert_non_null(km_code_name(code));
        assert_true(code == KM_E_NONE || km_code_http_status(code) >= 400);
        for (km_code other = 0; other < code; other++)
            assert_string_not_equal(km_code_name(code), km_code_name(other));
    }
}

TEST(a_reason_can_be_built_from_the_one_before) {
    km_error err;
    errno = ENOENT;
    km_error_set_errno(&err, "cannot open %s", "x");
    assert_int_equal(errno, ENOENT);
    km_error_prefix(&err, "step %d", 2);
    assert_int_equal(err.code, KM_E_SYSTEM);
    km_error_set(&err, KM_E_USAGE, "(%s)", err.reason);
    assert_string_equal(err.reason, "(step 2: cannot open x: No such file or directory)");
}

TEST(a_long_reason_is_cut_short) {
    km_error err;
    km_error_set(&err, KM_E_USAGE, "%2000d", 1);
    km_error_prefix(&err, "before");
    assert_int_equal(strlen(err.reason), sizeof err.reason - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_has_its_own_name_and_a_status),
        cmocka_unit_test(a_reason_can_be_built_from_the_one_before),
        cmocka_unit_test(a_long_reason_is_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

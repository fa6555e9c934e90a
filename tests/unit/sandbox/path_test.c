#include <errno.h>

#include "base/file.h"
#include "tests/unit/sandbox/rig.h"

static void a_path_is_within_a_folder_only_at_a_slash(void **state) {
    (void)state;
    assert_true(km_path_is_within("/a/b", "/a"));
    assert_true(km_path_is_within("/a", "/a"));
    assert_true(km_path_is_within("/a", "/"));
    assert_false(km_path_is_within("/ab", "/a"));
    assert_false(km_path_is_within("/", "/a"));
}

static void a_trail_has_every_folder_and_symlink_on_the_way(void **state) {
    folder_rig *rig = *state;
    make(rig, "a/b/ a/file");
    make_link(rig, "first", "second");
    make_link(rig, "second", at(rig, "a/b"));
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(at(rig, "first/.//../file"));
    assert_int_equal(trail.failure, 0);
    assert_string_equal(trail.end, at(rig, "a/file"));
    assert_int_equal(trail.links.count, 2);
    assert_true(km_strings_has(&trail.links, at(rig, "second")));
    assert_true(km_strings_has(&trail.folders, at(rig, "a/b")));
}

static void a_trail_ends_at_what_cannot_be_reached(void **state) {
    folder_rig *rig = *state;
    make(rig, "file");
    make_link(rig, "loop", "loop");
    const struct {
        const char *path, *end;
        int failure;
    } cases[] = {
        {"missing/x", "missing", ENOENT}, {"file/x/y", "file/x", ENOTDIR}, {"loop/x", "loop", ELOOP}};
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(at(rig, cases[i].path));
        assert_int_equal(trail.failure, cases[i].failure);
        assert_string_equal(trail.end, at(rig, cases[i].end));
    }
}

static void an_exact_open_passes_no_symlink(void **state) {
    folder_rig *rig = *state;
    make(rig, "real/file");
    make_link(rig, "link", "real");
    KM_AUTO(km_fd_drop) int direct = km_path_open_exactly(at(rig, "real/file"));
    assert_true(direct >= 0);
    assert_int_equal(km_path_open_exactly(at(rig, "link/file")), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_is_within_a_folder_only_at_a_slash),
        WITH_FOLDER(a_trail_has_every_folder_and_symlink_on_the_way),
        WITH_FOLDER(a_trail_ends_at_what_cannot_be_reached),
        WITH_FOLDER(an_exact_open_passes_no_symlink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

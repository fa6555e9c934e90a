#include "sandbox/files/guards.h"

#include <unistd.h>

#include "tests/unit/sandbox/rig.h"

/* Either path may be NULL. */
static bool guard(folder_rig *rig, const char *hidden, const char *protected) {
    KM_AUTO(km_strings_drop) km_strings hide = {0};
    KM_AUTO(km_strings_drop) km_strings protect = {0};
    if (hidden != NULL)
        km_strings_add(&hide, km_slice_of(at(rig, hidden)));
    if (protected != NULL)
        km_strings_add(&protect, km_slice_of(at(rig, protected)));
    return !km_failed(km_guards_add(&rig->view, &hide, &protect, &rig->err));
}

static void all_on_the_way_through_the_project_is_pinned(void **state) {
    folder_rig *rig = *state;
    make(rig, "project/a/b/policy");
    make_link(rig, "project/link", "a/b");
    make_link(rig, "home/policy", "../project/link/policy");
    assert_true(guard(rig, NULL, "home/policy"));
    const char *const pinned[] = {"project/a", "project/a/b", "project/link"};
    assert_int_equal(rig->view.pinned.count, KM_COUNT(pinned));
    for (size_t i = 0; i < KM_COUNT(pinned); i++)
        assert_string_equal(rig->view.pinned.items[i], at(rig, pinned[i]));
    assert_int_equal(rig->view.read_only.count, 1);
    assert_string_equal(rig->view.read_only.items[0], at(rig, "project/a/b/policy"));
}

static void what_is_out_of_view_or_no_file_needs_nothing(void **state) {
    folder_rig *rig = *state;
    make(rig, "home/key");
    const char *const paths[] = {"home/key", "home/missing/x", "/dev/null", "/dev/fd/63"};
    for (size_t i = 0; i < KM_COUNT(paths); i++)
        assert_true(guard(rig, paths[i], paths[i]));
    assert_int_equal(rig->view.hidden.count + rig->view.read_only.count + rig->view.pinned.count, 0);
}

static void a_path_that_the_sandbox_could_create_is_refused(void **state) {
    folder_rig *rig = *state;
    make(rig, "project/file");
    make_link(rig, "home/dangling", "../project/missing");
    const char *const paths[] = {"project/missing/x", "project/file/x", "home/dangling"};
    for (size_t i = 0; i < KM_COUNT(paths); i++) {
        assert_false(guard(rig, paths[i], NULL));
        assert_false(guard(rig, NULL, paths[i]));
        assert_non_null(strstr(rig->err.reason, "create it first"));
    }
}

static void a_missing_path_in_a_guarded_folder_is_safe(void **state) {
    folder_rig *rig = *state;
    make(rig, "project/config/ project/state/");
    assert_true(guard(rig, "project/config/missing", "project/config"));
    assert_true(guard(rig, "project/state", "project/state/missing"));
}

static void a_guarded_folder_cannot_be_the_working_directory(void **state) {
    folder_rig *rig = *state;
    assert_false(guard(rig, "project", NULL));
    assert_false(guard(rig, NULL, "."));
    assert_non_null(strstr(rig->err.reason, "the working directory is in"));
}

static void a_second_hard_link_is_refused(void **state) {
    folder_rig *rig = *state;
    make(rig, "project/key");
    assert_true(guard(rig, "project/key", NULL));
    assert_int_equal(link("key", "other-name"), 0);
    assert_false(guard(rig, "project/key", NULL));
    assert_non_null(strstr(rig->err.reason, "hard link"));
}

static void a_toolchain_in_a_hidden_folder_is_hidden(void **state) {
    folder_rig *rig = *state;
    make(rig, "home/state/bin/");
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(at(rig, "home/state/bin"));
    km_view_add(&rig->view, &trail, KM_BIND_TOOLCHAIN);
    assert_true(guard(rig, "home/state", NULL));
    assert_true(km_strings_has(&rig->view.hidden, at(rig, "home/state/bin")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FOLDER(all_on_the_way_through_the_project_is_pinned),
        WITH_FOLDER(what_is_out_of_view_or_no_file_needs_nothing),
        WITH_FOLDER(a_path_that_the_sandbox_could_create_is_refused),
        WITH_FOLDER(a_missing_path_in_a_guarded_folder_is_safe),
        WITH_FOLDER(a_guarded_folder_cannot_be_the_working_directory),
        WITH_FOLDER(a_second_hard_link_is_refused),
        WITH_FOLDER(a_toolchain_in_a_hidden_folder_is_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

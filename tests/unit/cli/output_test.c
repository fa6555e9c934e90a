#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/file.h"
#include "cli/output.h"
#include "tests/unit/base/rig.h"

static char folder[] = "/tmp/keymoat-output-XXXXXX";
static km_error err;

static int enter_folder(void **state __attribute__((unused))) {
    umask(022);
    return mkdtemp(folder) != NULL ? chdir(folder) : -1;
}

static int leave_folder(void **state __attribute__((unused))) {
    return rmdir(folder);
}

static bool writes(const char *path, bool is_forced, const char *text, km_output_mode mode) {
    const km_arguments arguments = {.output_path = path, .is_forced = is_forced};
    return !km_failed(km_output_write(&arguments, km_slice_of(text), mode, &err));
}

static void assert_only_file(const char *path, const char *text, mode_t mode) {
    KM_AUTO(km_buffer_drop) km_buffer held = {0};
    struct stat file;
    assert_false(km_failed(km_file_read(path, "the file", 100, &held, &err)));
    assert_string_equal(km_buffer_text(&held), text);
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & ALLPERMS, mode);
    assert_int_equal(unlink(path), 0);
    DIR *listing = opendir(".");
    assert_non_null(listing);
    for (const struct dirent *entry = NULL; (entry = readdir(listing)) != NULL;)
        assert_true(strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0);
    closedir(listing);
}

TEST(a_file_is_replaced_only_by_force_and_keeps_its_permissions) {
    assert_true(writes("a", false, "first", KM_OUTPUT_PUBLIC));
    assert_false(writes("a", false, "second", KM_OUTPUT_PUBLIC));
    assert_string_equal(err.reason, "a exists; --force replaces it");
    assert_only_file("a", "first", 0644);
    assert_true(writes("./a", true, "first", KM_OUTPUT_PRIVATE));
    assert_true(writes("a", true, "second", KM_OUTPUT_PUBLIC));
    assert_only_file("a", "second", 0600);
}

TEST(no_link_is_followed_and_only_plain_files_are_written) {
    assert_true(writes("a", false, "kept", KM_OUTPUT_PUBLIC));
    assert_int_equal(symlink("a", "link") | symlink(".", "here") | mkfifo("pipe", 0600), 0);
    static const char *const cases[][2] = {
        {"link", "is a symbolic link"}, {"here/a", "leads through a symbolic link"},
        {"pipe", "not a plain file"},   {"..", "not a plain file"},
        {"a/", "names a folder"},       {"none/a", "No such file"}};
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        assert_false(writes(cases[i][0], true, "lost", KM_OUTPUT_PUBLIC));
        assert_non_null(strstr(err.reason, cases[i][1]));
    }
    assert_int_equal(unlink("link") | unlink("here") | unlink("pipe"), 0);
    assert_only_file("a", "kept", 0644);
}

static bool fails_for_want_of_room(void) {
    signal(SIGXFSZ, SIG_IGN);
    return setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, 2}) == 0 &&
           !writes("a", true, "lost", KM_OUTPUT_PUBLIC);
}

TEST(a_write_that_fails_leaves_the_old_file) {
    assert_true(writes("a", false, "kept", KM_OUTPUT_PUBLIC));
    assert_true(rig_holds_in_child(fails_for_want_of_room));
    assert_only_file("a", "kept", 0644);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_only_by_force_and_keeps_its_permissions),
        cmocka_unit_test(no_link_is_followed_and_only_plain_files_are_written),
        cmocka_unit_test(a_write_that_fails_leaves_the_old_file),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}

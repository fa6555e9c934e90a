#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/unit/base/rig.h"

TEST(a_file_is_read_up_to_its_limit_and_no_further) {
    KM_AUTO(km_buffer_drop) km_buffer content = {0};
    KM_AUTO(km_buffer_drop) km_buffer got = {0};
    KM_AUTO(km_fd_drop) int fd = -1;
    km_error err;
    km_buffer_format(&content, "%16384d", 1);
    assert_false(km_failed(km_memfd_of(km_buffer_slice(&content), &fd, &err)));
    assert_false(km_failed(km_fd_read(fd, "the sample", KM_KIB(16), &got, &err)));
    assert_slice(km_buffer_slice(&got), km_buffer_text(&content));
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_true(km_failed(km_fd_read(fd, "the sample", KM_KIB(16) - 1, &got, &err)));
    assert_non_null(strstr(err.reason, "the sample is larger than the limit"));
}

TEST(errors_name_the_file_and_the_cause) {
    KM_AUTO(km_buffer_drop) km_buffer got = {0};
    km_error err;
    assert_true(km_failed(km_file_read("/", "the sample", 10, &got, &err)));
    assert_string_equal(err.reason, "cannot read the sample /: Is a directory");
    assert_true(km_failed(km_file_write("/dev/full", KM_SLICE("x"), &err)));
    assert_string_equal(err.reason, "cannot write /dev/full: No space left on device");
}

TEST(paths_are_joined_with_one_slash) {
    static const char *const cases[][3] = {{"/a", "b", "/a/b"}, {"/", "b", "/b"}, {"/a", "/b", "/b"}};
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_free_drop) char *path = km_path_join(cases[i][0], cases[i][1]);
        assert_string_equal(path, cases[i][2]);
    }
}

static bool keeps_only_the_listed_descriptors(void) {
    const int keep[] = {43, -1, 41};
    km_error err;
    for (int fd = 40; fd < 45; fd++)
        dup2(STDERR_FILENO, fd);
    bool is_right = !km_failed(km_fd_close_others(keep, KM_COUNT(keep), &err));
    for (int fd = STDERR_FILENO; fd < 45; fd++)
        is_right &= (fcntl(fd, F_GETFD) >= 0) == (fd == STDERR_FILENO || fd == 41 || fd == 43);
    return is_right;
}

TEST(other_descriptors_are_closed) {
    assert_true(rig_holds_in_child(keeps_only_the_listed_descriptors));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_read_up_to_its_limit_and_no_further),
        cmocka_unit_test(errors_name_the_file_and_the_cause),
        cmocka_unit_test(paths_are_joined_with_one_slash),
        cmocka_unit_test(other_descriptors_are_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

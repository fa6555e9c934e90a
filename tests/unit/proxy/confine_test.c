#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "proxy/confine.h"
#include "tests/unit/base/rig.h"

enum { SUCCEEDED = 0, REFUSED = 10, NOT_CONFINED = 11 };

/* Open to everyone, since a proxy that starts as root becomes another user. */
static char *path;

static int make_file(void **state) {
    (void)state;
    path = km_strdup("/tmp/keymoat-test-XXXXXX");
    KM_AUTO(km_fd_drop) int fd = mkstemp(path);
    return fd >= 0 && write(fd, "kept", 4) == 4 && fchmod(fd, 0666) == 0 ? 0 : -1;
}

static int remove_file(void **state) {
    (void)state;
    int result = unlink(path);
    free(path);
    return result;
}

static off_t file_size(void) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

static int outcome_of(bool (*attempt)(void), bool is_confined) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) { /* leaves by _exit: the leak check can't run confined */
        km_error err;
        if (is_confined && km_failed(km_proxy_confine(true, &err))) {
            km_say("%s", err.reason);
            _exit(NOT_CONFINED);
        }
        _exit(attempt() ? SUCCEEDED : REFUSED);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void assert_only_confinement_stops(bool (*attempt)(void)) {
    off_t size = file_size();
    assert_int_equal(outcome_of(attempt, true), REFUSED);
    assert_int_equal(file_size(), size);
    assert_int_equal(outcome_of(attempt, false), SUCCEEDED);
}

static bool run_a_program(void) {
    return execl("/bin/true", "true", NULL) >= 0;
}

static bool open_to_read(void) {
    return open(path, O_RDONLY) >= 0;
}

static bool open_to_write(void) {
    return open(path, O_WRONLY) >= 0;
}

static bool truncate_by_name(void) {
    return truncate(path, 1) == 0;
}

static bool truncate_by_opening(void) {
    return open(path, O_RDONLY | O_TRUNC) >= 0;
}

static bool make_a_unix_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
}

static bool make_a_unix_pair(void) {
    int ends[2];
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0;
}

static bool make_internet_sockets(void) {
    return socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0) >= 0 && socket(AF_INET, SOCK_DGRAM, 0) >= 0;
}

TEST(it_cannot_run_a_program) {
    assert_only_confinement_stops(run_a_program);
}

TEST(it_cannot_open_a_file) {
    assert_only_confinement_stops(open_to_read);
    assert_only_confinement_stops(open_to_write);
}

TEST(it_cannot_truncate_a_file) {
    assert_only_confinement_stops(truncate_by_name);
    assert_int_equal(file_size(), 1);
    assert_only_confinement_stops(truncate_by_opening);
    assert_int_equal(file_size(), 0);
}

TEST(it_cannot_make_a_unix_socket) {
    assert_only_confinement_stops(make_a_unix_socket);
    assert_only_confinement_stops(make_a_unix_pair);
}

TEST(it_can_make_internet_sockets) {
    assert_int_equal(outcome_of(make_internet_sockets, true), SUCCEEDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_cannot_run_a_program),      cmocka_unit_test(it_cannot_open_a_file),
        cmocka_unit_test(it_cannot_truncate_a_file),    cmocka_unit_test(it_cannot_make_a_unix_socket),
        cmocka_unit_test(it_can_make_internet_sockets),
    };
    return cmocka_run_group_tests(tests, make_file, remove_file);
}

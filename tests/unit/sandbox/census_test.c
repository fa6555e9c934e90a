#include "sandbox/caps/census.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/control/socket.h"
#include "base/file.h"
#include "tests/unit/sandbox/rig.h"

static bool is_partial(int processes, bool is_gvisor) {
    return km_census_take(&(km_writables){&(km_writable){0}, 0}, &(km_holders){processes, is_gvisor})
        .is_partial;
}

static void a_descriptor_in_flight_is_out_of_view_unless_it_is_gvisors(void **state) {
    folder_rig *rig = *state;
    make_link(rig, "project/2", "/proc/self");
    KM_AUTO(km_fd_drop) int only_this_process = open(at(rig, "project"), O_PATH | O_CLOEXEC);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    assert_false(is_partial(only_this_process, false));
    assert_int_equal(km_socket_send(ends[0], KM_SLICE("x"), &(km_fds){{only_this_process}, 1}), 1);
    assert_true(is_partial(only_this_process, false));
    assert_false(is_partial(only_this_process, true));
    close(ends[0]);
    close(ends[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FOLDER(a_descriptor_in_flight_is_out_of_view_unless_it_is_gvisors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/file.h"
#include "base/privilege.h"
#include "tests/unit/base/rig.h"

static bool status_has(const char *line) {
    KM_AUTO(km_buffer_drop) km_buffer status = {0};
    km_error err;
    return !km_failed(km_file_read("/proc/self/status", "the status", KM_KIB(64), &status, &err)) &&
           strstr(km_buffer_text(&status), line) != NULL;
}

static bool drops_capabilities(void) {
    km_error err;
    return !km_failed(km_drop_capabilities(&err)) && status_has("CapPrm:\t0000000000000000") &&
           status_has("NoNewPrivs:\t1");
}

static bool leaves_root(void) {
    km_error err;
    uid_t id = 0;
    uid_t other = 0;
    return !km_failed(km_spare_id(KM_ROLE_PROXY, &id, &err)) &&
           !km_failed(km_spare_id(KM_ROLE_SANDBOX, &other, &err)) && id != other &&
           !km_failed(km_drop_bounding_set(&err)) && !km_failed(km_become(id, &err)) && getuid() == id &&
           getegid() == id && getgroups(0, NULL) == 0 && status_has("CapBnd:\t0000000000000000") &&
           setuid(0) < 0;
}

TEST(capabilities_are_dropped) {
    assert_true(rig_holds_in_child(drops_capabilities));
}

TEST(root_is_left_for_good) {
    uid_t id = 0;
    km_error err;
    if (geteuid() != 0 || km_failed(km_spare_id(KM_ROLE_PROXY, &id, &err))) {
        print_message("only the machine's own root can change its id\n");
        skip();
    }
    assert_true(rig_holds_in_child(leaves_root));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(capabilities_are_dropped),
        cmocka_unit_test(root_is_left_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

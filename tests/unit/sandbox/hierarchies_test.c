#include "sandbox/caps/hierarchies.h"

#include "sandbox/caps/survey.h"
#include "tests/unit/sandbox/rig.h"

#define V2_MOUNT(root, point) "30 20 0:26 " root " " point " rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static km_hierarchies parse(const char *memberships, const char *mounts) {
    return km_hierarchies_parse(km_slice_of(memberships), km_slice_of(mounts));
}

static void own_cgroup_is_found_only_through_a_mount_that_shows_it(void **state) {
    (void)state;
    static const struct {
        const char *memberships, *mounts, *folder;
    } cases[] = {
        {"0::/\n", V2_MOUNT("/", "/cg"), "/cg"},
        {"0::/a/b:c d\n", V2_MOUNT("/", "/cg"), "/cg/a/b:c d"},
        {"0::/box/a\n", V2_MOUNT("/box", "/my\\040cg"), "/my cg/a"},
        {"0::/box\n", V2_MOUNT("/other", "/first") V2_MOUNT("/box", "/second"), "/second"},
        {"0::/boxes\n", V2_MOUNT("/box", "/cg"), "none"},
        {"0::/../a\n", V2_MOUNT("/", "/cg"), "none"},
        {"0::/\n", V2_MOUNT("/..", "/cg"), "none"},
        {"1:name=systemd:/a\n", V2_MOUNT("/", "/cg"), "none"},
        {"0::/\n", "30 20 0:26 / /cg rw - tmpfs cgroup2 rw\n\n-\n", "none"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_hierarchies_drop) km_hierarchies found = parse(cases[i].memberships, cases[i].mounts);
        assert_string_equal(found.v2.folder != NULL ? found.v2.folder : "none", cases[i].folder);
    }
}

static void v1_controllers_are_told_apart_by_their_whole_names(void **state) {
    (void)state;
    KM_AUTO(km_hierarchies_drop)
    km_hierarchies found = parse("3:cpuset:/set\n2:cpu,cpuacct:/both\n1:memory:/unmounted\n",
                                 "1 0 0:1 / /cpuset rw - cgroup cgroup rw,cpuset\n"
                                 "2 0 0:2 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
    assert_string_equal(found.v1[KM_CONTROLLER_CPU].folder, "/cpu/both");
    assert_string_equal(found.v1[KM_CONTROLLER_CPUACCT].folder, "/cpu/both");
    assert_null(found.v1[KM_CONTROLLER_MEMORY].folder);
    assert_null(found.v2.folder);
}

static void survey_gives_a_way_or_a_fix_for_every_cap(void **state) {
    (void)state;
    km_survey survey = km_caps_survey(NULL);
    assert_true(survey.caps[KM_CAP_WALL].is_available && survey.caps[KM_CAP_DISK].is_available);
    for (km_cap cap = KM_CAP_CPU_TIME; cap <= KM_CAP_PROCESSES; cap++)
        assert_non_null(strstr(survey.caps[cap].detail, survey.caps[cap].is_available ? "cgroup v" : "; "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_cgroup_is_found_only_through_a_mount_that_shows_it),
        cmocka_unit_test(v1_controllers_are_told_apart_by_their_whole_names),
        cmocka_unit_test(survey_gives_a_way_or_a_fix_for_every_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "sandbox/caps/survey.h"

#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox/caps/controllers.h"

/* An amount that is valid in the unit of every cap. */
enum { TRIAL_AMOUNT = 1 << 20 };

static km_cap_finding finding(bool is_available, const char *detail) {
    km_cap_finding made = {.is_available = is_available};
    snprintf(made.detail, sizeof made.detail, "%s", detail);
    return made;
}

static km_cap_finding judge(const km_cage *cage, km_controller controller, km_status trial,
                            const km_error *err) {
    if (km_failed(trial))
        return finding(false, err->reason);
    return finding(true, !cage->with[controller]->is_v2 ? "cgroup v1"
                         : cage->has_moved              ? "cgroup v2, in a systemd scope"
                                                        : "cgroup v2");
}

km_survey km_caps_survey(const char *runtime_folder) {
    static const km_controller controller_of[] = {[KM_CAP_CPU_TIME] = KM_CONTROLLER_CPUACCT,
                                                  [KM_CAP_CPUS] = KM_CONTROLLER_CPU,
                                                  [KM_CAP_MEMORY] = KM_CONTROLLER_MEMORY,
                                                  [KM_CAP_PROCESSES] = KM_CONTROLLER_PIDS};
    KM_AUTO(km_free_drop) char *label = km_format("survey%d", getpid());
    KM_AUTO(km_cage_close) km_cage cage = {0};
    km_cage_open(&cage, label, runtime_folder);
    km_survey survey = {.caps = {[KM_CAP_WALL] = finding(true, "a timer"),
                                 [KM_CAP_DISK] = finding(true, "a sized tmpfs, and counting")}};
    km_error err;
    for (km_cap cap = KM_CAP_CPU_TIME; cap <= KM_CAP_PROCESSES; cap++)
        survey.caps[cap] = judge(&cage, controller_of[cap],
                                 km_controllers_enforce(&cage, cap, TRIAL_AMOUNT, true, &err), &err);
    survey.freezer =
        judge(&cage, KM_CONTROLLER_FREEZER, km_cage_require(&cage, KM_CONTROLLER_FREEZER, &err), &err);
    return survey;
}

#include "sandbox/caps/allowance.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox/caps/controllers.h"
#include "sandbox/caps/setting.h"
#include "sandbox/gvisor/gvisor.h"

enum { PROCESSES_PER_CPU = 2048 };

static const struct {
    km_signal signal;
    km_controller controller;
} measured_signals[] = {{KM_SIGNAL_CPU, KM_CONTROLLER_CPUACCT},
                        {KM_SIGNAL_MEMORY, KM_CONTROLLER_MEMORY},
                        {KM_SIGNAL_PROCESSES, KM_CONTROLLER_PIDS}};

static uint64_t default_memory(const km_cage *cage) {
    uint64_t machine = (uint64_t)get_phys_pages() * (uint64_t)getpagesize();
    return KM_MIN(machine, cage->outer_memory) / 4 * 3 / KM_MIB(1) * KM_MIB(1);
}

static uint64_t default_processes(const km_cage *cage) {
    struct rlimit users = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NPROC, &users);
    const uint64_t bounds[] = {cage->outer_pids, users.rlim_cur,
                               km_setting_number(AT_FDCWD, "/proc/sys/kernel/pid_max", NULL, UINT64_MAX),
                               km_setting_number(AT_FDCWD, "/proc/sys/kernel/threads-max", NULL, UINT64_MAX)};
    uint64_t count = (uint64_t)get_nprocs() * PROCESSES_PER_CPU;
    for (size_t i = 0; i < KM_COUNT(bounds); i++)
        count = KM_MIN(count, bounds[i] / 2);
    return KM_MAX(count, 1U);
}

/* `err` says what can't be done, and why. */
static KM_RESULT omit(const km_plan *plan, const char *name, uint64_t amount, km_allowance *out,
                      km_error *err) {
    char *reason = km_strdup(err->reason);
    out->omissions[out->omission_count++] = (km_omission){name, amount, reason};
    if (plan->caps.is_best_effort)
        return KM_OK;
    return km_fail(err, KM_E_SYSTEM, "%s. To run without it, set caps.best_effort", reason);
}

static KM_RESULT grant_named(const km_plan *plan, const km_cage *cage, km_cap cap, km_allowance *out,
                             km_error *err) {
    uint64_t amount = plan->caps.values[cap];
    if (km_failed(km_gvisor_check_cap(plan, cap, err)))
        return omit(plan, km_cap_name(cap), amount, out, err);
    out->amounts[cap] = amount;
    if (km_failed(km_controllers_enforce(cage, cap, amount, true, err))) {
        km_error_prefix(err, "cannot cap %s", km_cap_name(cap));
        return omit(plan, km_cap_name(cap), amount, out, err);
    }
    out->sources[cap] = KM_CAP_AS_NAMED;
    return KM_OK;
}

/* It also stands in, as far as it can, for a named cap that was left out. */
static void grant_default(const km_plan *plan, const km_cage *cage, km_cap cap, km_allowance *out) {
    if (out->sources[cap] != KM_UNCAPPED)
        return;
    km_error unused;
    if (!plan->caps.is_named[cap] || km_failed(km_gvisor_check_cap(plan, cap, &unused)))
        out->amounts[cap] = cap == KM_CAP_MEMORY ? default_memory(cage) : default_processes(cage);
    if (!km_failed(km_controllers_enforce(cage, cap, out->amounts[cap], false, &unused)))
        out->sources[cap] = KM_CAP_BY_DEFAULT;
}

static KM_RESULT check_monitor(const km_plan *plan, const km_cage *cage, km_allowance *out, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(measured_signals); i++) {
        km_signal signal = measured_signals[i].signal;
        if (plan->watches[signal] && km_failed(km_cage_require(cage, measured_signals[i].controller, err))) {
            km_error_prefix(err, "cannot monitor %s", km_signal_name(signal));
            KM_TRY(omit(plan, km_signal_name(signal), 0, out, err));
        }
    }
    if (!plan->may_freeze || !km_failed(km_cage_require(cage, KM_CONTROLLER_FREEZER, err)))
        return KM_OK;
    km_error_prefix(err, "cannot freeze for the monitor");
    return omit(plan, km_action_name(KM_ACTION_FREEZE), 0, out, err);
}

KM_RESULT km_allowance_grant(const km_plan *plan, const km_cage *cage, km_allowance *out, km_error *err) {
    for (km_cap cap = 0; cap <= KM_CAP_DISK; cap++)
        if (plan->caps.is_named[cap])
            KM_TRY(grant_named(plan, cage, cap, out, err));
    grant_default(plan, cage, KM_CAP_MEMORY, out);
    grant_default(plan, cage, KM_CAP_PROCESSES, out);
    if (out->sources[KM_CAP_PROCESSES] == KM_UNCAPPED)
        out->process_rlimit = out->amounts[KM_CAP_PROCESSES];
    return check_monitor(plan, cage, out, err);
}

void km_allowance_add_controls(const km_allowance *allowance, km_strings *controls) {
    for (km_cap cap = 0; cap <= KM_CAP_DISK; cap++)
        if (allowance->sources[cap] != KM_UNCAPPED)
            km_strings_adopt(controls,
                             km_format("%s:%s=%s",
                                       allowance->sources[cap] == KM_CAP_AS_NAMED ? "cap" : "default",
                                       km_cap_name(cap), km_cap_format(cap, allowance->amounts[cap]).text));
    if (allowance->process_rlimit > 0)
        km_strings_adopt(controls, km_format("rlimit:processes=%" PRIu64, allowance->process_rlimit));
}

void km_allowance_drop(km_allowance *allowance) {
    while (allowance->omission_count > 0)
        free(allowance->omissions[--allowance->omission_count].reason);
}

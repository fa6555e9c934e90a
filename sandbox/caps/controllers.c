#include "sandbox/caps/controllers.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/sysinfo.h>

#include "sandbox/caps/setting.h"

/* The kernel's own bounds. */
enum { MAX_PIDS = 1 << 22, MIN_QUOTA_US = 1000, USUAL_PERIOD_US = 100000, MAX_PERIOD_US = 1000000 };

static KM_RESULT set(const km_cgroup *cgroup, const char *name, uint64_t value, km_error *err) {
    if (!km_setting_write(cgroup->folder, name, "%" PRIu64, value))
        return km_fail_errno(err, "cannot write %s/%s", cgroup->path, name);
    return KM_OK;
}

static KM_RESULT cap_swap(const km_cgroup *cgroup, uint64_t bytes, bool is_named, km_error *err) {
    km_status status = cgroup->is_v2 ? set(cgroup, "memory.swap.max", 0, err)
                                     : set(cgroup, "memory.memsw.limit_in_bytes", bytes, err);
    struct sysinfo machine;
    if (!km_failed(status) || errno != ENOENT)
        return status;
    if (!is_named || (sysinfo(&machine) == 0 && machine.totalswap == 0))
        return KM_OK;
    return km_fail(err, KM_E_SYSTEM,
                   "the memory cgroup controller doesn't count swap here; boot with swapaccount=1, or turn "
                   "swap off");
}

static KM_RESULT cap_memory(const km_cage *cage, uint64_t bytes, bool is_named, km_error *err) {
    KM_TRY(km_cage_require(cage, KM_CONTROLLER_MEMORY, err));
    const km_cgroup *cgroup = cage->with[KM_CONTROLLER_MEMORY];
    KM_TRY(set(cgroup, cgroup->is_v2 ? "memory.max" : "memory.limit_in_bytes", bytes, err));
    KM_TRY(cap_swap(cgroup, bytes, is_named, err));
    if (cgroup->is_v2)
        return is_named ? set(cgroup, "memory.oom.group", 1, err) : KM_OK;
    bool would_hang = km_setting_number(cgroup->folder, "memory.oom_control", "oom_kill_disable", 0) != 0;
    return would_hang ? set(cgroup, "memory.oom_control", 0, err) : KM_OK; /* the setting is inherited */
}

static KM_RESULT cap_processes(const km_cage *cage, uint64_t count, km_error *err) {
    KM_TRY(km_cage_require(cage, KM_CONTROLLER_PIDS, err));
    return set(cage->with[KM_CONTROLLER_PIDS], "pids.max", KM_MIN(count + 1, (uint64_t)MAX_PIDS), err);
}

static KM_RESULT cap_cpus(const km_cage *cage, uint64_t thousandths, km_error *err) {
    KM_TRY(km_cage_require(cage, KM_CONTROLLER_CPU, err));
    const km_cgroup *cgroup = cage->with[KM_CONTROLLER_CPU];
    thousandths = KM_MIN(thousandths, (uint64_t)get_nprocs_conf() * 1000);
    uint64_t period_us =
        thousandths * USUAL_PERIOD_US / 1000 >= MIN_QUOTA_US ? USUAL_PERIOD_US : MAX_PERIOD_US;
    uint64_t quota_us = thousandths * period_us / 1000;
    if (cgroup->is_v2)
        return km_setting_write(cgroup->folder, "cpu.max", "%" PRIu64 " %" PRIu64, quota_us, period_us)
                   ? KM_OK
                   : km_fail_errno(err, "cannot write %s/cpu.max", cgroup->path);
    KM_TRY(set(cgroup, "cpu.cfs_period_us", period_us, err));
    km_status status = set(cgroup, "cpu.cfs_quota_us", quota_us, err);
    /* v1 refuses a valid quota only if an enclosing one is lower, and that then holds. */
    return km_failed(status) && errno == EINVAL && quota_us >= MIN_QUOTA_US ? KM_OK : status;
}

KM_RESULT km_controllers_enforce(const km_cage *cage, km_cap cap, uint64_t amount, bool is_named,
                                 km_error *err) {
    switch (cap) {
    case KM_CAP_CPU_TIME:
        return km_cage_require(cage, KM_CONTROLLER_CPUACCT, err);
    case KM_CAP_CPUS:
        return cap_cpus(cage, amount, err);
    case KM_CAP_MEMORY:
        return cap_memory(cage, cage->has_moved ? KM_MIN(amount, cage->outer_memory) : amount, is_named, err);
    case KM_CAP_PROCESSES:
        return cap_processes(cage, cage->has_moved ? KM_MIN(amount, cage->outer_pids) : amount, err);
    default:
        return KM_OK;
    }
}

static uint64_t get(const km_cgroup *cgroup, const char *name, const char *key) {
    return cgroup != NULL ? km_setting_number(cgroup->folder, name, key, KM_UNMEASURED) : KM_UNMEASURED;
}

static uint64_t less(uint64_t amount, uint64_t part) {
    return amount == KM_UNMEASURED ? amount : amount - KM_MIN(amount, part);
}

static uint64_t read_cpu_ms(const km_cgroup *cgroup) {
    bool is_v2 = cgroup != NULL && cgroup->is_v2;
    uint64_t used = is_v2 ? get(cgroup, "cpu.stat", "usage_usec") : get(cgroup, "cpuacct.usage", NULL);
    return used == KM_UNMEASURED ? used : used / (is_v2 ? 1000 : 1000000);
}

/* The files of a tmpfs are on neither of these lists. */
static uint64_t read_file_cache(const km_cgroup *cgroup) {
    if (cgroup == NULL)
        return 0;
    KM_AUTO(km_buffer_drop) km_buffer text = km_setting_text(cgroup->folder, "memory.stat");
    km_slice lines = km_buffer_slice(&text);
    return km_text_number(lines, "active_file", 0) + km_text_number(lines, "inactive_file", 0);
}

km_reading km_controllers_read(const km_cage *cage) {
    const km_cgroup *memory = cage->with[KM_CONTROLLER_MEMORY];
    const km_cgroup *pids = cage->with[KM_CONTROLLER_PIDS];
    bool is_v2 = memory != NULL && memory->is_v2;
    return (km_reading){
        .cpu_ms = read_cpu_ms(cage->with[KM_CONTROLLER_CPUACCT]),
        .memory = less(get(memory, is_v2 ? "memory.current" : "memory.usage_in_bytes", NULL),
                       read_file_cache(memory)),
        .memory_peak = get(memory, is_v2 ? "memory.peak" : "memory.max_usage_in_bytes", NULL),
        .oom_kills = get(memory, is_v2 ? "memory.events" : "memory.oom_control", "oom_kill"),
        .processes = less(get(pids, "pids.current", NULL), 1),
        .processes_peak = less(get(pids, "pids.peak", NULL), 1),
        .refused_forks = get(pids, "pids.events", "max"),
    };
}

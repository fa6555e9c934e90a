#include "sandbox/caps/limits.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/caps/setting.h"
#include "sandbox/caps/warden.h"
#include "sandbox/namespaces.h"

enum { OOM_PREFERENCE = 500, INIT_GRACE_MS = 500 };

struct km_limits {
    km_cage cage;
    km_allowance allowance;
    km_freezer freezer;
    km_warden warden;
};

static const char *runtime_folder_of(const km_plan *plan) {
    km_slice prefix = KM_SLICE("XDG_RUNTIME_DIR=");
    for (size_t i = 0; i < plan->host_variables.count; i++)
        if (km_slice_starts(km_slice_of(plan->host_variables.items[i]), prefix))
            return plan->host_variables.items[i] + prefix.len;
    return NULL;
}

KM_RESULT km_limits_open(km_sandbox *sandbox, km_error *err) {
    const km_plan *plan = sandbox->plan;
    km_limits *self = sandbox->limits = KM_NEW(km_limits);
    km_cage_open(&self->cage, plan->run_id, runtime_folder_of(plan));
    self->freezer = km_freezer_of(self->cage.with[KM_CONTROLLER_FREEZER]);
    self->warden = (km_warden){.cage = &self->cage, .allowance = &self->allowance, .own_files = -1};
    KM_TRY(km_allowance_grant(plan, &self->cage, &self->allowance, err));

    bool caps_disk = plan->caps.is_named[KM_CAP_DISK];
    uint64_t disk_bytes = caps_disk ? plan->caps.values[KM_CAP_DISK] : UINT64_MAX;
    if (caps_disk)
        sandbox->view.own_bytes = KM_MAX(disk_bytes, 1U);
    if (caps_disk || plan->watches[KM_SIGNAL_DISK])
        KM_TRY(km_disk_open(sandbox, disk_bytes, &self->freezer, &self->warden.disk, err));
    self->warden.wall = km_deadline_after((int64_t)plan->caps.values[KM_CAP_WALL]);
    return KM_OK;
}

pid_t km_limits_fork(km_limits *limits, uint64_t flags) {
    return limits != NULL ? km_cage_fork(&limits->cage, flags) : -1;
}

/* When the whole machine runs out of memory, the kernel should take the sandbox rather than its guards. */
static void volunteer_for_oom(void) {
    const char *score = "/proc/self/oom_score_adj";
    if (km_setting_number(AT_FDCWD, score, NULL, 0) < OOM_PREFERENCE)
        km_setting_write(AT_FDCWD, score, "%d", OOM_PREFERENCE);
}

/* A cgroup namespace is rooted where its maker is, so init needs a new one once it has moved. */
KM_RESULT km_limits_join(km_sandbox *sandbox, km_error *err) {
    KM_TRY(km_cage_join(&sandbox->limits->cage, err));
    volunteer_for_oom();
    return unshare(CLONE_NEWCGROUP) < 0 ? km_namespaces_refused("use the new namespaces", err) : KM_OK;
}

/* In a user namespace this counts the sandbox's processes only, init among them. */
static KM_RESULT limit_processes(uint64_t count, km_error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) == 0) {
        limit = (struct rlimit){KM_MIN(limit.rlim_cur, count + 1), KM_MIN(limit.rlim_max, count + 1)};
        if (setrlimit(RLIMIT_NPROC, &limit) == 0)
            return KM_OK;
    }
    return km_fail_errno(err, "cannot limit the number of processes");
}

/* A real-time process escapes `cpus`, and one of a higher priority could starve init and the launcher. */
static KM_RESULT limit_priority(km_error *err) {
    const struct rlimit none = {0, 0};
    if (setrlimit(RLIMIT_RTPRIO, &none) < 0 || setrlimit(RLIMIT_NICE, &none) < 0)
        return km_fail_errno(err, "cannot limit priorities");
    return KM_OK;
}

static km_deadline inits_wall;

/* The command can send the signal too. */
static void on_alarm(int number) {
    (void)number;
    if (km_deadline_left_ms(inits_wall) == 0)
        _exit(KM_EXIT_NO_SANDBOX);
}

/* Init ends the sandbox by itself if the launcher, being stopped, doesn't. */
static KM_RESULT set_alarm(km_deadline wall, km_error *err) {
    inits_wall = wall;
    int64_t left_ms = KM_MAX(wall.ms - km_deadline_after(0).ms, 0) + INIT_GRACE_MS;
    struct itimerval timer = {.it_value = {left_ms / 1000, left_ms % 1000 * 1000}};
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    if (sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL) < 0 ||
        sigprocmask(SIG_UNBLOCK, &alarm, NULL) < 0 || setitimer(ITIMER_REAL, &timer, NULL) < 0)
        return km_fail_errno(err, "cannot set a timer");
    return KM_OK;
}

KM_RESULT km_limits_settle(km_sandbox *sandbox, km_error *err) {
    const km_limits *self = sandbox->limits;
    KM_TRY(limit_priority(err));
    if (self->allowance.process_rlimit > 0)
        KM_TRY(limit_processes(self->allowance.process_rlimit, err));
    return sandbox->plan->caps.is_named[KM_CAP_WALL] ? set_alarm(self->warden.wall, err) : KM_OK;
}

void km_limits_add_controls(const km_limits *limits, km_strings *controls) {
    km_allowance_add_controls(&limits->allowance, controls);
}

KM_RESULT km_limits_attend(km_supervisor *supervisor, km_error *err) {
    return km_warden_attend(&supervisor->sandbox->limits->warden, supervisor, err);
}

bool km_limits_freeze(km_limits *limits) {
    return km_freezer_freeze(&limits->freezer);
}

bool km_limits_are_still(const km_limits *limits) {
    return km_freezer_has_frozen(&limits->freezer);
}

void km_limits_thaw(km_limits *limits) {
    km_freezer_thaw(&limits->freezer);
}

void km_limits_release(km_limits *limits) {
    if (limits == NULL)
        return;
    km_cage_kill(&limits->cage);
    km_freezer_release(&limits->freezer);
}

json_t *km_limits_conclude(km_supervisor *supervisor) {
    return km_warden_conclude(&supervisor->sandbox->limits->warden);
}

void km_limits_explain_failed_start(const km_limits *limits) {
    if (limits == NULL || limits->warden.supervisor != NULL)
        return;
    uint64_t kills = km_controllers_read(&limits->cage).oom_kills;
    if (kills != KM_UNMEASURED && kills > 0)
        km_say("the memory cap of %s is too small for a sandbox to start",
               km_cap_format(KM_CAP_MEMORY, limits->allowance.amounts[KM_CAP_MEMORY]).text);
}

void km_limits_close(km_limits *limits) {
    if (limits == NULL)
        return;
    km_disk_close(limits->warden.disk);
    km_fd_drop(&limits->warden.own_files);
    km_freezer_drop(&limits->freezer);
    km_allowance_drop(&limits->allowance);
    km_cage_close(&limits->cage);
    free(limits);
}

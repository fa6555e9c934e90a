#include "sandbox/caps/warden.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/terminal/console.h"

enum { USUAL_MS = 1000, CLOSE_WATCH_MS = 100, MIN_SAMPLE_MS = 5, BATCH_MS = 10000 };

static bool is_named(const km_warden *self, km_cap cap) {
    return self->allowance->sources[cap] == KM_CAP_AS_NAMED;
}

static void report(const km_warden *self, const char *name, uint64_t amount, const char *action,
                   const char *reason) {
    json_t *members = km_must(json_pack("{s:s, s:I, s:s, s:o}", "cap", name, "limit", (json_int_t)amount,
                                        "action", action, "reason", km_json_from_text(reason)));
    km_proxy_submit(self->supervisor->proxy, "cap", members, NULL, NULL);
}

static char *describe(const km_warden *self, km_cap cap, const char *what) {
    return km_format("the sandbox reached its %s%s cap of %s: %s", is_named(self, cap) ? "" : "default ",
                     km_cap_name(cap), km_cap_format(cap, self->allowance->amounts[cap]).text, what);
}

/* A cap can take init with it, which the supervisor may have seen first and taken for a failure. */
static bool has_lost_sandbox(const km_supervisor *supervisor) {
    return supervisor->has_init_failed && supervisor->outcome.status == KM_EXIT_NO_SANDBOX;
}

static void end_run(km_warden *self, km_cap cap, const char *what) {
    km_supervisor *supervisor = self->supervisor;
    if (self->has_ended_run)
        return;
    self->has_ended_run = true;
    if (has_lost_sandbox(supervisor)) {
        free(supervisor->explanation);
        supervisor->explanation = NULL;
    }
    KM_AUTO(km_free_drop) char *reason = describe(self, cap, what);
    km_supervisor_end(
        supervisor, (km_outcome){cap == KM_CAP_WALL ? KM_EXIT_TIME_OVER : KM_EXIT_CAPPED, "cap"},
        "%s. To allow more, raise caps.%s or use --cap %s=...", reason, km_cap_name(cap), km_cap_name(cap));
    report(self, km_cap_name(cap), self->allowance->amounts[cap], "kill", reason);
}

static void tell_hits(km_warden *self, km_cap cap, km_hits *hits, uint64_t total, const char *what) {
    if (total == KM_UNMEASURED || total <= hits->told ||
        (km_deadline_left_ms(hits->quiet_until) > 0 && !self->supervisor->is_over))
        return;
    uint64_t count = total - hits->told;
    KM_AUTO(km_free_drop) char *counted = count > 1 ? km_format("%s (%" PRIu64 " times)", what, count) : NULL;
    KM_AUTO(km_free_drop) char *reason = describe(self, cap, counted != NULL ? counted : what);
    report(self, km_cap_name(cap), self->allowance->amounts[cap], cap == KM_CAP_MEMORY ? "kill" : "refuse",
           reason);
    if (hits->told == 0)
        km_console_say("%s", reason);
    *hits = (km_hits){total, km_deadline_after(BATCH_MS)};
}

static void measure(km_warden *self) {
    self->reading = km_controllers_read(self->cage);
    struct statfs own;
    if (self->own_files < 0 || fstatfs(self->own_files, &own) < 0)
        return;
    bool is_full = own.f_bavail == 0 || (own.f_files > 0 && own.f_ffree == 0);
    self->own_bytes = (own.f_blocks - own.f_bfree) * (uint64_t)own.f_bsize;
    self->times_full += is_full && !self->is_full && is_named(self, KM_CAP_DISK);
    self->is_full = is_full;
}

/* Under a default, the run goes on as it would outside, unless the victim was the command or init. */
static void judge_memory(km_warden *self) {
    const km_supervisor *supervisor = self->supervisor;
    uint64_t kills = self->reading.oom_kills;
    if (kills == KM_UNMEASURED || kills == self->oom_kills.told)
        return;
    bool has_died = has_lost_sandbox(supervisor) || supervisor->outcome.status == KM_EXIT_CAPPED;
    if (is_named(self, KM_CAP_MEMORY) || has_died)
        end_run(self, KM_CAP_MEMORY, "it ran out of memory and was killed");
    else
        tell_hits(self, KM_CAP_MEMORY, &self->oom_kills, kills, "a process ran out of memory and was killed");
}

static void judge_hits(km_warden *self) {
    judge_memory(self);
    if (is_named(self, KM_CAP_CPU_TIME) && self->reading.cpu_ms >= self->allowance->amounts[KM_CAP_CPU_TIME])
        end_run(self, KM_CAP_CPU_TIME, "it had used all of that, so it was killed");
    tell_hits(self, KM_CAP_PROCESSES, &self->refused_forks, self->reading.refused_forks,
              "a new process or thread was refused");
    tell_hits(self, KM_CAP_DISK, &self->full_disks, self->times_full,
              "/tmp and its other own folders are full");
}

static void judge_disk(km_warden *self) {
    if (self->disk != NULL && self->disk->is_over)
        end_run(self, KM_CAP_DISK,
                km_disk_is_charged_too_much(self->disk)
                    ? "its writable folders grew by more, so it was killed; the files remain"
                    : "the file system of its writable folders grew by more and is nearly full, so it was "
                      "killed");
}

static void judge_wall(km_warden *self) {
    if (is_named(self, KM_CAP_WALL) && km_deadline_left_ms(self->wall) == 0)
        end_run(self, KM_CAP_WALL, "its time was over, so it was killed");
}

static void add_figure(json_t *usage, const char *name, uint64_t amount) {
    if (amount != KM_UNMEASURED && json_object_set_new(usage, name, json_integer((json_int_t)amount)) < 0)
        km_out_of_memory();
}

static json_t *usage_of(const km_warden *self) {
    json_t *usage = km_must(json_object());
    add_figure(usage, "cpu_ms", self->reading.cpu_ms);
    add_figure(usage, "memory", self->reading.memory);
    add_figure(usage, "memory_peak", self->reading.memory_peak);
    add_figure(usage, "processes", self->reading.processes);
    add_figure(usage, "processes_peak", self->reading.processes_peak);
    add_figure(usage, "disk",
               self->disk != NULL ? self->disk->growth.charged + self->own_bytes : KM_UNMEASURED);
    return usage;
}

static int64_t report_interval_ms(const km_warden *self) {
    const bool *watches = self->supervisor->sandbox->plan->watches;
    bool is_watched = watches[KM_SIGNAL_CPU] || watches[KM_SIGNAL_MEMORY] || watches[KM_SIGNAL_PROCESSES] ||
                      watches[KM_SIGNAL_DISK];
    return is_watched ? CLOSE_WATCH_MS : USUAL_MS;
}

/* For `cpu_time`, no later than when every processor together could have used what is left. */
static int64_t sample_interval_ms(const km_warden *self) {
    bool is_capped = is_named(self, KM_CAP_MEMORY) || is_named(self, KM_CAP_DISK);
    int64_t interval_ms = is_capped ? CLOSE_WATCH_MS : report_interval_ms(self);
    if (!is_named(self, KM_CAP_CPU_TIME))
        return interval_ms;
    uint64_t allowed_ms = self->allowance->amounts[KM_CAP_CPU_TIME];
    uint64_t left_ms = allowed_ms - KM_MIN(allowed_ms, self->reading.cpu_ms);
    int64_t soonest_ms = (int64_t)(left_ms / (uint64_t)get_nprocs());
    return KM_MAX(KM_MIN(interval_ms, soonest_ms), (int64_t)MIN_SAMPLE_MS);
}

static void sample(km_warden *self) {
    measure(self);
    judge_hits(self);
    if (km_deadline_left_ms(self->next_report) == 0) {
        km_proxy_submit(self->supervisor->proxy, "usage", usage_of(self), NULL, NULL);
        self->next_report = km_deadline_after(report_interval_ms(self));
    }
    self->next_sample = km_deadline_after(sample_interval_ms(self));
}

/* The sweep waits until the command is on its way, to keep it out of the launch. */
static void watch(km_duty *duty, km_wait *wait) {
    km_warden *self = KM_OWNER(duty, km_warden, duty);
    if (!self->has_swept)
        km_cage_sweep(self->cage);
    self->has_swept = true;
    if (self->disk != NULL)
        km_disk_watch(self->disk, wait);
    if (is_named(self, KM_CAP_WALL))
        km_wait_until(wait, self->wall);
    km_wait_until(wait, self->next_sample);
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    km_warden *self = KM_OWNER(duty, km_warden, duty);
    if (self->supervisor->is_over)
        return;
    judge_wall(self);
    if (self->disk != NULL)
        km_disk_advance(self->disk, polled);
    judge_disk(self);
    if (km_deadline_left_ms(self->next_sample) == 0)
        sample(self);
}

/* A folder of the host may have been bound over one of them. */
static int open_own_files(const km_sandbox *sandbox) {
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < KM_COUNT(folders); i++)
        if (km_view_find(&sandbox->view, folders[i]) == NULL)
            return openat(sandbox->handles[KM_HANDLE_ROOT], folders[i] + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return -1;
}

KM_RESULT km_warden_attend(km_warden *warden, km_supervisor *supervisor, km_error *err) {
    warden->supervisor = supervisor;
    if (warden->disk != NULL) {
        KM_TRY(km_disk_attend(warden->disk, supervisor->sandbox, err));
        warden->own_files = open_own_files(supervisor->sandbox);
    }
    for (size_t i = 0; i < warden->allowance->omission_count; i++) {
        const km_omission *omission = &warden->allowance->omissions[i];
        report(warden, omission->name, omission->amount, "skip", omission->reason);
        km_console_say("%s. Going on without it, as caps.best_effort is set", omission->reason);
    }
    warden->next_report = km_deadline_after(report_interval_ms(warden));
    warden->next_sample = km_deadline_after(sample_interval_ms(warden));
    warden->duty = (km_duty){.watch = watch, .advance = advance};
    km_supervisor_add(supervisor, &warden->duty);
    return KM_OK;
}

json_t *km_warden_conclude(km_warden *warden) {
    measure(warden);
    judge_hits(warden);
    if (has_lost_sandbox(warden->supervisor))
        judge_wall(warden);
    if (warden->disk != NULL)
        km_disk_conclude(warden->disk);
    judge_disk(warden);
    return usage_of(warden);
}

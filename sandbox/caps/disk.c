#include "sandbox/caps/disk.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/errand.h"
#include "sandbox/gvisor/gvisor.h"

enum { LOOK_MS = 10, MOMENT_MS = 50, MIN_REST_MS = 500, MAX_URGENT_REST_MS = 1000 };
/* The rest after a census, in multiples of the time that it took. A sandbox can make that long. */
enum { ROUTINE_REST = 10, URGENT_REST = 2 };
enum { LAST_SHARE = 16 };

static bool shares_device_with_earlier(const km_writables *writables, size_t index) {
    struct stat own;
    struct stat other;
    for (size_t i = 0; i < index; i++)
        if (fstat(writables->items[index].fd, &own) == 0 && fstat(writables->items[i].fd, &other) == 0 &&
            own.st_dev == other.st_dev)
            return true;
    return false;
}

static km_fullness measure_fullness(const km_writables *writables) {
    km_fullness sum = {0};
    for (size_t i = 0; i < writables->count; i++) {
        struct statvfs system;
        if (shares_device_with_earlier(writables, i) || fstatvfs(writables->items[i].fd, &system) < 0)
            continue;
        sum.used += km_excess(system.f_blocks, system.f_bfree) * system.f_frsize +
                    km_excess(system.f_files, system.f_ffree) * KM_ENTRY_BYTES;
        sum.available += system.f_bavail * system.f_frsize;
    }
    return sum;
}

static KM_RESULT open_writables(const km_sandbox *sandbox, km_writables *out, km_error *err) {
    const km_view *view = &sandbox->view;
    out->items = km_resize(NULL, view->bind_count + 1, sizeof *out->items);
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++) {
        if (bind->kind != KM_BIND_WRITABLE)
            continue;
        int fd = km_path_open_exactly(bind->path);
        if (fd < 0)
            return km_fail_errno(err, "cannot open %s to count its size", bind->path);
        uid_t writer = sandbox->identity.is_root ? bind->status.st_uid : sandbox->identity.host_uid;
        out->items[out->count++] = (km_writable){bind->path, fd, writer};
    }
    return KM_OK;
}

static void rest_after(km_disk *disk, km_deadline start, bool was_false_alarm) {
    int64_t took_ms = km_deadline_after(0).ms - start.ms;
    disk->next_census = km_deadline_after(KM_MAX(took_ms * ROUTINE_REST, (int64_t)MIN_REST_MS));
    disk->next_urgent_census =
        km_deadline_after(was_false_alarm ? KM_MIN(took_ms * URGENT_REST, (int64_t)MAX_URGENT_REST_MS) : 0);
}

KM_RESULT km_disk_open(const km_sandbox *sandbox, uint64_t limit, km_freezer *freezer, km_disk **out,
                       km_error *err) {
    km_disk *disk = *out = KM_NEW(km_disk);
    *disk = (km_disk){.limit = limit,
                      .holders = {-1, km_uses_gvisor(sandbox->plan)},
                      .freezer = freezer,
                      .census = {.errand = -1, .result = -1}};
    KM_TRY(open_writables(sandbox, &disk->writables, err));
    km_deadline start = km_deadline_after(0);
    disk->growth.first_bytes = km_census_take(&disk->writables, NULL).bytes;
    rest_after(disk, start, false);
    return KM_OK;
}

KM_RESULT km_disk_attend(km_disk *disk, const km_sandbox *sandbox, km_error *err) {
    disk->at_start = disk->latest = measure_fullness(&disk->writables);
    disk->growth.used_if_sure = disk->at_start.used;
    disk->holders.processes =
        openat(sandbox->handles[KM_HANDLE_ROOT], "proc", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return disk->holders.processes < 0 ? km_fail_errno(err, "cannot open the sandbox's /proc") : KM_OK;
}

/* With no freezer, files that are always on the move could evade every census. They can't fill the disk. */
static bool is_nearly_full(const km_disk *disk) {
    return disk->freezer->cgroup == NULL && disk->latest.available < disk->at_start.available / LAST_SHARE &&
           km_excess(disk->latest.used, disk->at_start.used) > disk->limit;
}

static void look(km_disk *disk) {
    km_fullness now = measure_fullness(&disk->writables);
    disk->risen += km_excess(now.used, disk->latest.used);
    disk->latest = now;
    disk->next_look = km_deadline_after(disk->limit == UINT64_MAX ? MIN_REST_MS : LOOK_MS);
    disk->is_over |= is_nearly_full(disk);
}

bool km_disk_is_charged_too_much(const km_disk *disk) {
    return disk->growth.charged > disk->limit;
}

static _Noreturn void take_census(const km_disk *disk, pid_t launcher, int result) {
    KM_AUTO(km_free_drop) int *keep = km_resize(NULL, disk->writables.count + 2, sizeof *keep);
    keep[0] = result;
    keep[1] = disk->holders.processes;
    for (size_t i = 0; i < disk->writables.count; i++)
        keep[i + 2] = disk->writables.items[i].fd;
    km_error unused;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher ||
        km_failed(km_fd_close_others(keep, disk->writables.count + 2, &unused)))
        _exit(1);
    prctl(PR_SET_NAME, "keymoat-count", 0, 0, 0);
    km_census census = km_census_take(&disk->writables, &disk->holders);
    _exit(write(result, &census, sizeof census) != sizeof census);
}

static void stop_census(km_disk *disk) {
    km_errand_drop(&disk->census.errand);
    km_fd_drop(&disk->census.result);
    if (disk->census.holds_freeze && !disk->is_over)
        km_freezer_thaw(disk->freezer);
    disk->census.holds_freeze = false;
}

/* One that failed has seen nothing. */
static km_census read_census(const km_disk *disk) {
    km_census census;
    bool has_result =
        disk->census.result >= 0 && read(disk->census.result, &census, sizeof census) == sizeof census;
    return has_result ? census : (km_census){.is_partial = true};
}

/* A file that moves during a census can be counted twice, and a process can be out of view for a moment.
 * So only a whole census of a frozen sandbox needs no second. */
static void finish_census(km_disk *disk) {
    km_census census = read_census(disk);
    bool needs_no_second =
        km_disk_is_charged_too_much(disk) || (disk->census.holds_freeze && !census.is_partial);
    look(disk);
    km_growth_accept(&disk->growth, census, disk->census.used, disk->latest.used);
    disk->is_over |= km_disk_is_charged_too_much(disk) && needs_no_second;
    rest_after(disk, disk->census.start, disk->census.is_urgent && disk->growth.suspected <= disk->limit);
    if (census.is_partial)
        disk->next_urgent_census.ms += MOMENT_MS;
    stop_census(disk);
}

static void start_census(km_disk *disk, bool is_urgent) {
    stop_census(disk);
    disk->census.is_urgent = is_urgent;
    disk->census.holds_freeze = is_urgent && km_freezer_freeze(disk->freezer);
    disk->census.start = km_deadline_after(0);
    disk->census.used = disk->latest.used;
    disk->risen = 0;
    int ends[2] = {-1, -1};
    pid_t launcher = getpid();
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : km_errand_fork(&disk->census.errand);
    if (child == 0)
        take_census(disk, launcher, ends[1]);
    disk->census.result = ends[0];
    km_fd_drop(&ends[1]);
    if (child < 0)
        finish_census(disk);
}

void km_disk_watch(const km_disk *disk, km_wait *wait) {
    km_wait_for(wait, disk->census.result, POLLIN);
    km_wait_until(wait, disk->next_look);
}

void km_disk_advance(km_disk *disk, const struct pollfd *polled) {
    if (polled->revents != 0)
        finish_census(disk);
    else if (km_deadline_left_ms(disk->next_look) == 0)
        look(disk);
    bool is_idle = disk->census.result < 0;
    bool is_urgent = disk->growth.suspected + disk->risen > disk->limit &&
                     km_deadline_left_ms(disk->next_urgent_census) == 0;
    bool is_worth_restarting = disk->freezer->cgroup != NULL && disk->freezer->depth == 0;
    if (disk->is_over)
        return;
    if (is_urgent ? is_idle || is_worth_restarting : is_idle && km_deadline_left_ms(disk->next_census) == 0)
        start_census(disk, is_urgent);
}

void km_disk_conclude(km_disk *disk) {
    stop_census(disk);
    if (disk->is_over)
        return;
    disk->latest = measure_fullness(&disk->writables);
    km_growth_accept_last(&disk->growth, km_census_take(&disk->writables, NULL), disk->latest.used);
    disk->is_over = km_disk_is_charged_too_much(disk);
}

void km_disk_close(km_disk *disk) {
    if (disk == NULL)
        return;
    stop_census(disk);
    for (size_t i = 0; i < disk->writables.count; i++)
        km_fd_drop(&disk->writables.items[i].fd);
    free(disk->writables.items);
    km_fd_drop(&disk->holders.processes);
    free(disk);
}

#include "sandbox/caps/freezer.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/caps/errand.h"
#include "sandbox/caps/setting.h"

static bool set_frozen(const km_cgroup *cgroup, bool is_frozen) {
    return cgroup->is_v2 ? km_setting_write(cgroup->folder, "cgroup.freeze", "%d", is_frozen)
                         : km_setting_write(cgroup->folder, "freezer.state", is_frozen ? "FROZEN" : "THAWED");
}

/* By the time that the launcher's pidfd is readable, its death has sent SIGKILL to init. */
static _Noreturn void guard(const km_cgroup *cgroup, int launcher) {
    km_error unused;
    prctl(PR_SET_NAME, "keymoat-thaw", 0, 0, 0);
    if (!km_failed(km_fd_close_others((int[]){cgroup->folder, launcher}, 2, &unused)))
        close_range(STDIN_FILENO, STDERR_FILENO, 0);
    while (poll(&(struct pollfd){.fd = launcher, .events = POLLIN}, 1, -1) < 0 && errno == EINTR)
        continue;
    set_frozen(cgroup, false);
    _exit(0);
}

/* What v1 has frozen doesn't die of SIGKILL, so somebody must thaw it if the launcher is killed. */
static bool post_guardian(km_freezer *freezer) {
    if (freezer->cgroup->is_v2 || freezer->guardian >= 0)
        return true;
    KM_AUTO(km_fd_drop) int launcher = pidfd_open(getpid(), 0);
    pid_t child = launcher < 0 ? -1 : km_errand_fork(&freezer->guardian);
    if (child == 0)
        guard(freezer->cgroup, launcher);
    return child > 0;
}

km_freezer km_freezer_of(const km_cgroup *cgroup) {
    return (km_freezer){.cgroup = cgroup, .guardian = -1};
}

bool km_freezer_freeze(km_freezer *freezer) {
    if (freezer->cgroup == NULL)
        return false;
    if (freezer->depth == 0 && !freezer->is_released &&
        !(post_guardian(freezer) && set_frozen(freezer->cgroup, true)))
        return false;
    freezer->depth++;
    return true;
}

bool km_freezer_has_frozen(const km_freezer *freezer) {
    const km_cgroup *cgroup = freezer->cgroup;
    return cgroup->is_v2 ? km_setting_number(cgroup->folder, "cgroup.events", "frozen", 0) == 1
                         : km_setting_has(cgroup->folder, "freezer.state", "FROZEN");
}

void km_freezer_thaw(km_freezer *freezer) {
    if (freezer->depth > 0 && --freezer->depth == 0 && !freezer->is_released)
        set_frozen(freezer->cgroup, false);
}

void km_freezer_release(km_freezer *freezer) {
    if (freezer->depth > 0 && !freezer->cgroup->is_v2)
        set_frozen(freezer->cgroup, false);
    freezer->is_released = true;
}

void km_freezer_drop(km_freezer *freezer) {
    km_errand_drop(&freezer->guardian);
}

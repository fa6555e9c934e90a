#include "sandbox/caps/cage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/setting.h"
#include "sandbox/caps/systemd.h"

#define V1_FIX "start keymoat as root with /sys/fs/cgroup writable, or boot with cgroup v2 and systemd"
#define ROOT_FIX "start keymoat under systemd, or in a container cap the container itself"
#define USER_FIX                                                                                             \
    "start keymoat in a systemd login session with dbus-user-session installed (for a service account, "     \
    "'loginctl enable-linger' and set XDG_RUNTIME_DIR), or as root"
#define DELEGATE_FIX                                                                                         \
    "as root, 'systemctl edit user@.service', add 'Delegate=cpu memory pids' under [Service], and log in "   \
    "again"
#define KERNEL_FIX "boot a kernel that has it, without cgroup_disable"

/* Where the v2 cgroup goes. */
typedef struct {
    char *folder;     /* NULL if v2 isn't mounted */
    km_error trouble; /* why systemd gave no scope, if it was asked */
} v2_parent;

static bool is_built_into_v2(km_controller controller) {
    return controller > KM_CONTROLLER_CPU;
}

static bool hands_down(const char *folder, km_controller controller) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, "cgroup.subtree_control");
    return km_setting_has(AT_FDCWD, path, km_controller_name(controller));
}

static bool may_leave(const char *folder) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, "cgroup.procs");
    return access(path, W_OK) == 0;
}

static bool needs_scope(const km_hierarchies *own) {
    if (own->v2.folder == NULL || own->v1[KM_CONTROLLER_MEMORY].folder != NULL)
        return false;
    for (km_controller each = 0; !is_built_into_v2(each); each++)
        if (!hands_down(own->v2.folder, each))
            return true;
    return !may_leave(own->v2.folder);
}

static void note_outer_limits(km_cage *cage, const km_hierarchies *own) {
    uint64_t memory = km_hierarchies_limit(own, KM_CONTROLLER_MEMORY);
    uint64_t pids = km_hierarchies_limit(own, KM_CONTROLLER_PIDS);
    cage->outer_memory = KM_MIN(cage->outer_memory, memory);
    cage->outer_pids = KM_MIN(cage->outer_pids, pids);
}

static v2_parent choose_v2_parent(km_cage *cage, const km_hierarchies *own, const char *label,
                                  const char *runtime_folder) {
    v2_parent parent = {0};
    if (needs_scope(own) &&
        !km_failed(km_systemd_enter_scope(label, runtime_folder, &parent.folder, &parent.trouble)))
        parent.trouble.code = KM_E_NONE;
    cage->has_moved = parent.folder != NULL;
    if (parent.folder == NULL && own->v2.folder != NULL)
        parent.folder = km_strdup(own->v2.folder);
    return parent;
}

/* Beneath a threaded cgroup, a new one can hold no process. */
static const km_cgroup *make_v2(km_cage *cage, const char *parent, const char *label) {
    km_cgroup *cgroup = &cage->made[cage->count];
    km_error unused;
    if (parent == NULL || !may_leave(parent) ||
        km_failed(km_cgroup_make(parent, label, true, cgroup, &unused)))
        return NULL;
    if (km_setting_has(cgroup->folder, "cgroup.type", "invalid")) {
        km_cgroup_remove(cgroup);
        return NULL;
    }
    return &cage->made[cage->count++];
}

/* Controllers that are mounted together share a cgroup. */
static const km_cgroup *make_v1(km_cage *cage, const char *parent, const char *label, km_error *lack) {
    for (size_t i = 0; i < cage->count; i++)
        if (strcmp(cage->made[i].parent, parent) == 0)
            return &cage->made[i];
    km_error err;
    if (!km_failed(km_cgroup_make(parent, label, false, &cage->made[cage->count], &err)))
        return &cage->made[cage->count++];
    km_error_set(lack, KM_E_SYSTEM, "is not delegated to this user (%s); " V1_FIX, err.reason);
    return NULL;
}

static void explain_v2_lack(const km_cage *cage, const v2_parent *parent, km_error *lack) {
    bool is_root = geteuid() == 0;
    if (parent->folder == NULL)
        km_error_set(lack, KM_E_SYSTEM, "is not mounted; mount the cgroup file system at /sys/fs/cgroup");
    else if (cage->has_moved && parent->trouble.code == KM_E_NONE)
        km_error_set(lack, KM_E_SYSTEM, "is not delegated by systemd; %s",
                     is_root ? KERNEL_FIX : DELEGATE_FIX);
    else if (parent->trouble.code != KM_E_NONE)
        km_error_set(lack, KM_E_SYSTEM, "is not delegated to keymoat's cgroup, and %s; %s",
                     parent->trouble.reason, is_root ? ROOT_FIX : USER_FIX);
    else
        km_error_set(lack, KM_E_SYSTEM, "is not available in %s; " V1_FIX, parent->folder);
}

/* Where both versions are mounted, v2's freezer is the better one: what it holds can still be killed. */
void km_cage_open(km_cage *cage, const char *label, const char *runtime_folder) {
    *cage = (km_cage){.outer_memory = UINT64_MAX, .outer_pids = UINT64_MAX};
    KM_AUTO(km_hierarchies_drop) km_hierarchies own = km_hierarchies_find();
    note_outer_limits(cage, &own);
    v2_parent parent = choose_v2_parent(cage, &own, label, runtime_folder);
    if (cage->has_moved) {
        KM_AUTO(km_hierarchies_drop) km_hierarchies scoped = km_hierarchies_find();
        note_outer_limits(cage, &scoped);
    }
    const km_cgroup *v2 = make_v2(cage, parent.folder, label);
    for (km_controller each = 0; each < KM_CONTROLLER_COUNT; each++) {
        const char *v1_parent = own.v1[each].folder;
        if (v2 != NULL && (is_built_into_v2(each) || (v1_parent == NULL && hands_down(v2->parent, each))))
            cage->with[each] = v2;
        else if (v1_parent != NULL)
            cage->with[each] = make_v1(cage, v1_parent, label, &cage->lack[each]);
        else
            explain_v2_lack(cage, &parent, &cage->lack[each]);
    }
    km_free_drop(&parent.folder);
}

KM_RESULT km_cage_require(const km_cage *cage, km_controller controller, km_error *err) {
    if (cage->with[controller] != NULL)
        return KM_OK;
    return km_fail(err, KM_E_SYSTEM, "the %s cgroup controller %s", km_controller_name(controller),
                   cage->lack[controller].reason);
}

pid_t km_cage_fork(km_cage *cage, uint64_t flags) {
    if (cage->count == 0 || !cage->made[0].is_v2)
        return -1;
    struct clone_args arguments = {
        .flags = flags | CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cage->made[0].folder};
    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    cage->is_born_in_v2 = child >= 0;
    return child;
}

/* A thread that moves itself, by writing 0 to `tasks`, is spared a global lock and an RCU grace period. */
KM_RESULT km_cage_join(const km_cage *cage, km_error *err) {
    for (const km_cgroup *each = cage->made; each < cage->made + cage->count; each++) {
        if (each->is_v2 && cage->is_born_in_v2)
            continue;
        if (!km_setting_write(each->folder, each->is_v2 ? "cgroup.procs" : "tasks", "0"))
            return km_fail_errno(err, "cannot move to %s", each->path);
    }
    return KM_OK;
}

void km_cage_kill(const km_cage *cage) {
    if (cage->count > 0 && cage->made[0].is_v2)
        km_setting_write(cage->made[0].folder, "cgroup.kill", "1");
}

void km_cage_sweep(const km_cage *cage) {
    for (size_t i = 0; i < cage->count; i++)
        km_cgroup_sweep(&cage->made[i]);
}

void km_cage_close(km_cage *cage) {
    while (cage->count > 0)
        km_cgroup_remove(&cage->made[--cage->count]);
}

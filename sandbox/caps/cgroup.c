#include "sandbox/caps/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/setting.h"

#define PREFIX "keymoat-sandbox-"

enum { MAX_ATTEMPTS = 16 };

static int open_locked(int parent, const char *name) {
    KM_AUTO(km_fd_drop) int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0 || faccessat(folder, "cgroup.procs", F_OK, 0) < 0)
        return -1;
    return km_fd_take(&folder);
}

/* Another run's sweep can take a new cgroup before it is locked; then the next name is tried. */
static bool was_swept(int failure) {
    return failure == EWOULDBLOCK || failure == ENOENT || failure == ENODEV;
}

KM_RESULT km_cgroup_make(const char *parent, const char *label, bool is_v2, km_cgroup *out, km_error *err) {
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        KM_AUTO(km_free_drop) char *path = km_format("%s/" PREFIX "%s-%d", parent, label, attempt);
        mode_t users_mask = umask(0);
        int made = mkdir(path, 0711); /* no other user can open it, and so none can lock it */
        umask(users_mask);
        int folder = made < 0 ? -1 : open_locked(AT_FDCWD, path);
        if (folder >= 0) {
            *out = (km_cgroup){km_strdup(parent), km_strdup(path), folder, is_v2};
            return KM_OK;
        }
        if (made < 0 ? errno != EEXIST : !was_swept(errno))
            break;
    }
    return km_fail_errno(err, "cannot make a cgroup in %s", parent);
}

void km_cgroup_remove(km_cgroup *cgroup) {
    rmdir(cgroup->path);
    km_fd_drop(&cgroup->folder);
    free(cgroup->parent);
    free(cgroup->path);
}

static void remove_if_stale(int parent, const char *name) {
    KM_AUTO(km_fd_drop) int folder = open_locked(parent, name);
    if (folder >= 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0)
        km_setting_write(folder, "freezer.state", "THAWED"); /* on v1, the killed die only then */
}

void km_cgroup_sweep(const km_cgroup *cgroup) {
    DIR *parent = opendir(cgroup->parent);
    if (parent == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(parent)) != NULL;)
        if (km_slice_starts(km_slice_of(entry->d_name), KM_SLICE(PREFIX)))
            remove_if_stale(dirfd(parent), entry->d_name);
    closedir(parent);
}

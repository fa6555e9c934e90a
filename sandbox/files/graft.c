#include "sandbox/files/graft.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/mount.h"
#include "sandbox/files/path.h"

KM_RESULT km_graft_write(const char *folder, const char *name, km_slice content, km_error *err) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    KM_TRY(km_mount_point_make(path, false, err));
    return km_file_write(path, content, err);
}

static KM_RESULT carry_over(int old_folder, const char *name, const char *path, km_error *err) {
    KM_AUTO(km_free_drop) char *target = km_link_read(old_folder, name);
    if (target != NULL)
        return symlink(target, path) < 0 ? km_fail_errno(err, "cannot make %s", path) : KM_OK;
    KM_AUTO(km_fd_drop) int source = openat(old_folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    KM_AUTO(km_fd_drop) int tree = source < 0 ? -1 : km_mount_copy(source, KM_MOUNT_READ_ONLY);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0)
        return km_fail_errno(err, "cannot mount %s", path);
    KM_TRY(km_mount_point_make(path, S_ISDIR(status.st_mode), err));
    return km_mount_attach(tree, path, err);
}

/* Nothing can be added to the host's folder, so it is swapped for one in memory with the same entries. */
static KM_RESULT rebuild_without(const char *folder, const char *left_out, km_error *err) {
    DIR *listing = opendir(folder);
    if (listing == NULL)
        return km_fail_errno(err, "cannot list %s", folder);
    km_status status = km_mount_empty(folder, 0755, err);
    for (const struct dirent *entry; !km_failed(status) && (entry = readdir(listing)) != NULL;) {
        const char *name = entry->d_name;
        KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, left_out) != 0)
            status = carry_over(dirfd(listing), name, path, err);
    }
    closedir(listing);
    return status;
}

/* A file can be mounted over a symlink, wherever that leads, but a folder only over a folder. */
KM_RESULT km_graft_make_room(const char *path, bool is_folder, km_error *err) {
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode) == is_folder)
        return KM_OK;
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    if (exists || access(parent, W_OK) < 0)
        KM_TRY(rebuild_without(parent, km_path_name(path), err));
    return km_mount_point_make(path, is_folder, err);
}

#include "sandbox/files/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/path.h"

int km_mount_copy(int source, uint64_t attributes) {
    unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    KM_AUTO(km_fd_drop) int tree = open_tree(source, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    /* Private, or what is mounted on the copy would also appear on the host. */
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    if (tree < 0 || mount_setattr(tree, "", whole, &change, sizeof change) < 0)
        return -1;
    return km_fd_take(&tree);
}

KM_RESULT km_mount_attach(int tree, const char *path, km_error *err) {
    KM_AUTO(km_fd_drop) int point = km_path_open_exactly(path);
    if (point < 0 || move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return km_fail_errno(err, "cannot mount on %s", path);
    return KM_OK;
}

KM_RESULT km_mount_bind(const char *source, const char *path, uint64_t attributes, km_error *err) {
    KM_AUTO(km_fd_drop) int opened = km_path_open_exactly(source);
    KM_AUTO(km_fd_drop) int tree = opened < 0 ? -1 : km_mount_copy(opened, attributes);
    if (tree < 0)
        return km_fail_errno(err, "cannot mount %s", source);
    return km_mount_attach(tree, path, err);
}

KM_RESULT km_mount_point_make(const char *path, bool is_folder, km_error *err) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    KM_AUTO(km_fd_drop) int at = km_path_open_exactly(parent);
    km_slice rest = km_slice_of(at >= 0 ? km_path_name(path) : path + 1);
    if (at < 0)
        at = open("/", O_PATH | O_CLOEXEC);
    while (rest.len > 0) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_cut(&rest, '/'));
        int made = rest.len > 0 || is_folder ? mkdirat(at, name, 0755) : mknodat(at, name, S_IFREG | 0644, 0);
        int next = made == 0 || errno == EEXIST ? openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
        if (next < 0)
            return km_fail_errno(err, "cannot make %s", path);
        km_fd_drop(&at);
        at = next;
    }
    return KM_OK;
}

KM_RESULT km_mount_empty(const char *path, unsigned mode, km_error *err) {
    KM_TRY(km_mount_point_make(path, true, err));
    KM_AUTO(km_free_drop) char *options = km_format("mode=%o", mode);
    if (mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0)
        return km_fail_errno(err, "cannot mount an empty %s", path);
    return KM_OK;
}

KM_RESULT km_mount_make_read_only(const char *path, unsigned flags, km_error *err) {
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    if (mount_setattr(AT_FDCWD, path, flags | AT_SYMLINK_NOFOLLOW, &change, sizeof change) < 0)
        return km_fail_errno(err, "cannot make %s read-only", path);
    return KM_OK;
}

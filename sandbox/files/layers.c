#include "sandbox/files/layers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/cover.h"
#include "sandbox/files/mount.h"
#include "sandbox/files/sockets.h"

#define SCRATCH KM_OWN_FOLDER "/scratch"
#define PARTS KM_OWN_FOLDER "/parts"

/* An empty file costs memory too. The spare inodes are for mount points. */
enum { BYTES_PER_INODE = 4096, SPARE_INODES = 1024 };

static int compare_binds(const void *a, const void *b) {
    return strcmp(((const km_bind *)a)->path, ((const km_bind *)b)->path);
}

static KM_RESULT attach_source(km_bind *bind, km_error *err) {
    KM_AUTO(km_fd_drop) int tree = km_fd_take(&bind->tree);
    KM_TRY(km_mount_point_make(bind->path, S_ISDIR(bind->status.st_mode), err));
    KM_TRY(km_mount_attach(tree, bind->path, err));
    return km_sockets_need_screen(bind) ? km_sockets_screen(tree, bind->path, err) : KM_OK;
}

KM_RESULT km_layers_attach_system(km_view *view, km_error *err) {
    qsort(view->binds, view->bind_count, sizeof *view->binds, compare_binds);
    for (km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind <= KM_BIND_DEVICE)
            KM_TRY(attach_source(bind, err));
    return KM_OK;
}

/* All scratch folders are parts of this one, so that they share its bounds. */
static KM_RESULT mount_scratch(uint64_t bytes, km_error *err) {
    KM_AUTO(km_free_drop)
    char *bounds = bytes == 0 ? NULL
                              : km_format("size=%" PRIu64 ",nr_inodes=%" PRIu64, bytes,
                                          bytes / BYTES_PER_INODE + SPARE_INODES);
    if (mkdir(SCRATCH, 0) < 0 || mount("tmpfs", SCRATCH, "tmpfs", MS_NOSUID | MS_NODEV, bounds) < 0)
        return km_fail_errno(err, "cannot mount a tmpfs");
    return KM_OK;
}

static KM_RESULT attach_new_folder(const char *store, size_t number, mode_t mode, const char *path,
                                   km_error *err) {
    KM_AUTO(km_free_drop) char *folder = km_format("%s/%zu", store, number);
    if (mkdir(folder, 0) < 0 || chmod(folder, mode) < 0)
        return km_fail_errno(err, "cannot make a folder for %s", path);
    KM_TRY(km_mount_point_make(path, true, err));
    return km_mount_bind(folder, path, 0, err);
}

static bool holds_another(const km_view *view, const km_bind *bind) {
    for (const km_bind *other = bind + 1; other < view->binds + view->bind_count; other++)
        if (km_path_is_within(other->path, bind->path))
            return true;
    return false;
}

/* Such a folder stays writable until the mount points in it are made. */
static bool is_frame(const km_view *view, const km_bind *bind) {
    return bind->kind == KM_BIND_FRAME || (bind->kind == KM_BIND_HIDDEN && holds_another(view, bind));
}

static KM_RESULT attach(const km_view *view, km_bind *bind, km_error *err) {
    size_t number = (size_t)(bind - view->binds);
    const char *path = bind->path;
    if (is_frame(view, bind))
        return attach_new_folder(PARTS, number, bind->kind == KM_BIND_HIDDEN ? 0111 : 0755, path, err);
    if (bind->kind == KM_BIND_SCRATCH)
        return attach_new_folder(SCRATCH, number, strcmp(path, view->home) == 0 ? 0700 : 01777, path, err);
    if (bind->kind == KM_BIND_HIDDEN)
        return km_cover_if_in_reach(view, path, KM_COVER_HIDE, err);
    if (bind->kind == KM_BIND_LOCKED)
        return km_cover_if_in_reach(view, path, KM_COVER_LOCK, err);
    return attach_source(bind, err);
}

/* A lasting home may have anything at the link's path already, so there the true one is mounted on top. */
static KM_RESULT make_link(const km_view *view, size_t number, km_error *err) {
    const km_link *link = &view->links[number];
    KM_AUTO(km_free_drop) char *parent = km_path_parent(link->path);
    KM_TRY(km_mount_point_make(parent, true, err));
    KM_AUTO(km_fd_drop) int folder = km_path_open_exactly(parent);
    if (folder < 0 || (symlinkat(link->target, folder, km_path_name(link->path)) < 0 && errno != EEXIST))
        return km_fail_errno(err, "cannot make the symlink %s", link->path);
    if (!km_view_can_change(view, link->path))
        return KM_OK;
    KM_AUTO(km_free_drop) char *original = km_format(PARTS "/link-%zu", number);
    if (symlink(link->target, original) < 0)
        return km_fail_errno(err, "cannot make the symlink %s", original);
    return km_mount_bind(original, link->path, KM_MOUNT_READ_ONLY, err);
}

static KM_RESULT blame_home(const km_view *view, const char *path, km_status status, km_error *err) {
    const km_bind *home = km_view_at(view, view->home);
    if (km_failed(status) && home->kind == KM_BIND_WRITABLE && strcmp(home->source, home->path) != 0 &&
        km_path_is_within(path, home->path))
        km_error_prefix(err, "remove what a run has left in the way, in the home %s", home->source);
    return status;
}

KM_RESULT km_layers_attach_rest(km_view *view, km_error *err) {
    KM_TRY(km_mount_point_make(PARTS, true, err));
    KM_TRY(mount_scratch(view->own_bytes, err));
    for (km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind > KM_BIND_DEVICE)
            KM_TRY(blame_home(view, bind->path, attach(view, bind, err), err));
    for (size_t i = 0; i < view->link_count; i++)
        if (km_view_find(view, view->links[i].path) == NULL)
            KM_TRY(blame_home(view, view->links[i].path, make_link(view, i, err), err));
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (is_frame(view, bind))
            KM_TRY(km_mount_make_read_only(bind->path, 0, err));
    /* An unmount would wait for the kernel's next grace period. */
    KM_TRY(km_mount_make_read_only(SCRATCH, 0, err));
    return km_cover_place(SCRATCH, KM_COVER_HIDE, err);
}

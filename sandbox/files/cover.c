#include "sandbox/files/cover.h"

#include <errno.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/mount.h"

#define SHUT_FILE KM_OWN_FOLDER "/hidden-file"
#define SHUT_FOLDER KM_OWN_FOLDER "/hidden-folder"

/* Not merely empty: git would commit an empty file in place of the real one. */
KM_RESULT km_covers_prepare(km_error *err) {
    KM_TRY(km_mount_point_make(KM_OWN_FOLDER, true, err));
    if (mknod(SHUT_FILE, S_IFREG, 0) < 0 || mkdir(SHUT_FOLDER, 0) < 0)
        return km_fail_errno(err, "cannot make the covers for hidden files");
    return KM_OK;
}

KM_RESULT km_cover_place(const char *path, km_cover cover, km_error *err) {
    if (cover != KM_COVER_HIDE)
        return km_mount_bind(path, path, cover == KM_COVER_LOCK ? KM_MOUNT_READ_ONLY : 0, err);
    KM_AUTO(km_fd_drop) int entry = km_path_open_exactly(path);
    struct stat status;
    if (entry < 0 || fstat(entry, &status) < 0)
        return km_fail_errno(err, "cannot hide %s", path);
    return km_mount_bind(S_ISDIR(status.st_mode) ? SHUT_FOLDER : SHUT_FILE, path, KM_MOUNT_READ_ONLY, err);
}

static bool is_in_unmapped_bind(const km_view *view, const char *path) {
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->is_unmapped && km_path_is_within(path, bind->path))
            return true;
    return false;
}

/* What this process can't reach the command can't either, unless it may change the folders on the way. */
static bool is_out_of_reach(const km_view *view, const char *path) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    KM_AUTO(km_fd_drop) int entry = km_path_open_exactly(path);
    if (entry >= 0 || (errno != ENOENT && errno != EACCES))
        return false;
    return (errno == EACCES && is_in_unmapped_bind(view, parent)) || !km_view_can_change(view, parent);
}

KM_RESULT km_cover_if_in_reach(const km_view *view, const char *path, km_cover cover, km_error *err) {
    return is_out_of_reach(view, path) ? KM_OK : km_cover_place(path, cover, err);
}

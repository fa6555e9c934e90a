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

bool km_cover_is_needless(const km_view *view, const char *path) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    KM_AUTO(km_fd_drop) int entry = km_path_open_exactly(path);
    return entry < 0 && (errno == ENOENT || errno == EACCES) && !km_view_can_change(view, parent);
}

#include "sandbox/files/sockets.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/cover.h"
#include "sandbox/files/mount.h"

#define EMPTY_LAYER KM_OWN_FOLDER "/empty"

bool km_sockets_need_screen(const km_bind *bind) {
    return (bind->kind == KM_BIND_TOOLCHAIN || bind->kind == KM_BIND_READABLE) &&
           S_ISDIR(bind->status.st_mode);
}

/* A read-only overlay must have two layers. Naming one as "." spares its path from being quoted. */
KM_RESULT km_sockets_screen(int tree, const char *path, km_error *err) {
    if (fchdir(tree) < 0) /* then the command can't enter it either */
        return errno == EACCES ? km_cover_place(path, KM_COVER_HIDE, err)
                               : km_fail_errno(err, "cannot enter %s", path);
    if (mkdir(EMPTY_LAYER, 0755) < 0 && errno != EEXIST)
        return km_fail_errno(err, "cannot make " EMPTY_LAYER);
    if (mount("overlay", ".", "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV,
              "xino=off,lowerdir=.:" EMPTY_LAYER) == 0)
        return KM_OK;
    return km_fail(err, KM_E_SYSTEM, "cannot put an overlay on %s, to keep out the host's sockets (%s); %s",
                   path, strerror(errno),
                   errno == ENODEV ? "run 'modprobe overlay'"
                                   : "take it off PATH and `files.read`, or move it to another file system");
}

static void hide_if_in_system(km_view *view, km_slice address) {
    KM_AUTO(km_free_drop) char *path = km_slice_dup(address);
    if (!km_path_is_systems(path))
        return;
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
    const km_bind *bind = km_view_find(view, trail.end);
    if (trail.failure == 0 && S_ISSOCK(trail.status.st_mode) && bind != NULL && bind->kind == KM_BIND_SYSTEM)
        km_view_put(view, trail.end, KM_BIND_HIDDEN, &trail.status);
}

KM_RESULT km_sockets_hide_in_system(km_view *view, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer table = {0};
    KM_TRY(km_file_read("/proc/net/unix", "the list of sockets", KM_MIB(256), &table, err));
    for (km_slice rest = km_buffer_slice(&table); rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        const char *address = memmem(line.ptr, line.len, " /", 2);
        if (address != NULL)
            hide_if_in_system(view, km_slice_skip(line, (size_t)(address - line.ptr) + 1));
    }
    return KM_OK;
}

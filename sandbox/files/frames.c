#include "sandbox/files/frames.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/sockets.h"

enum { MOUNT_POINT_FIELD = 5, MAX_ENTRIES = 512 };

/* The kernel writes a blank or a backslash as a backslash and three octal digits. */
static char *unescape(km_slice field) {
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_buffer_add(&path, km_slice_cut(&field, '\\'));
    while (field.len >= 3) {
        KM_AUTO(km_free_drop) char *digits = km_slice_dup(km_slice_take(field, 3));
        km_buffer_add_byte(&path, (char)strtol(digits, NULL, 8));
        field = km_slice_skip(field, 3);
        km_buffer_add(&path, km_slice_cut(&field, '\\'));
    }
    return km_slice_dup(km_buffer_slice(&path));
}

static KM_RESULT list_mount_points(km_strings *points, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer table = {0};
    KM_TRY(km_file_read("/proc/self/mountinfo", "the list of mounts", KM_MIB(64), &table, err));
    for (km_slice rest = km_buffer_slice(&table); rest.len > 0;) {
        km_slice line = km_slice_cut(&rest, '\n');
        for (int field = 1; field < MOUNT_POINT_FIELD; field++)
            km_slice_cut(&line, ' ');
        km_strings_adopt(points, unescape(km_slice_cut(&line, ' ')));
    }
    return KM_OK;
}

static bool holds_any(const char *folder, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (km_path_is_within(paths[i], folder) && strcmp(paths[i], folder) != 0)
            return true;
    return false;
}

static void add_entry(km_view *view, const char *path, km_bind_kind kind) {
    struct stat status;
    if (km_view_at(view, path) != NULL || strcmp(path, "/run") == 0 || strcmp(path, "/proc") == 0 ||
        strcmp(path, "/sys") == 0 || strcmp(path, "/dev") == 0 || lstat(path, &status) < 0)
        return;
    if (S_ISLNK(status.st_mode))
        km_view_add_link(view, path);
    else if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
        km_view_put(view, path, kind, &status)->is_implied = true;
}

static KM_RESULT split(km_view *view, km_bind *bind, km_error *err) {
    KM_AUTO(km_free_drop) char *folder = km_strdup(bind->path);
    km_bind_kind kind = bind->kind;
    KM_AUTO(km_strings_drop) km_strings names = km_folder_list(folder);
    if (names.count > MAX_ENTRIES)
        return km_fail(err, KM_E_USAGE,
                       "%s has mounts in it and more than %d entries, too many to show one by one; "
                       "name the parts of it that the command needs",
                       folder, MAX_ENTRIES);
    km_view_put(view, folder, KM_BIND_FRAME, NULL);
    for (size_t i = 0; i < names.count; i++) {
        KM_AUTO(km_free_drop) char *path = km_path_join(folder, names.items[i]);
        add_entry(view, path, kind);
    }
    return KM_OK;
}

KM_RESULT km_frames_split(km_view *view, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings mounts = {0};
    for (size_t i = 0; i < view->bind_count; i++) {
        km_bind *bind = &view->binds[i];
        bool is_screened = km_sockets_need_screen(bind);
        if (is_screened && mounts.count == 0)
            KM_TRY(list_mount_points(&mounts, err));
        if ((is_screened && holds_any(bind->path, (const char *const *)mounts.items, mounts.count)) ||
            (km_bind_is_hosts(bind) && holds_any(bind->path, km_system_folders, KM_SYSTEM_FOLDER_COUNT)))
            KM_TRY(split(view, bind, err));
    }
    const km_bind *root = km_view_at(view, "/"); /* the new root is such a frame already */
    if (root != NULL)
        km_view_remove(view, &view->binds[root - view->binds]);
    return KM_OK;
}

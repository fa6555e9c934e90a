#include "sandbox/files/shown.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/graft.h"
#include "sandbox/files/grants.h"
#include "sandbox/files/mount.h"

#define COPIES KM_OWN_FOLDER "/shown"

bool km_view_hides_folder_of(const km_view *view, const char *path) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    const km_bind *holder = km_view_holder(view, parent);
    return km_path_is_within_any(parent, &view->hidden) ||
           (holder != NULL && holder->kind == KM_BIND_HIDDEN && km_view_at(view, path) == NULL);
}

/* The rest of the file may be what the user wants kept out. */
static bool is_hidden_by_user(const km_view *view, const km_plan *plan, const char *path) {
    for (size_t i = 0; i < plan->files.hide.count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_grants_follow(view, plan->files.hide.items[i]);
        if (trail.failure == 0 && km_path_is_within(path, trail.end))
            return true;
    }
    return false;
}

static void add_place(km_view *view, const char *path, size_t file, bool is_cover) {
    if (km_view_hides_folder_of(view, path))
        return;
    view->shown = km_resize(view->shown, view->shown_count + 1, sizeof *view->shown);
    view->shown[view->shown_count++] = (km_shown_spot){km_strdup(path), file, is_cover};
}

/* Is it in a folder of the sandbox's own, or in its lasting home? */
static bool has_room(const km_bind *holder) {
    return holder == NULL || holder->kind == KM_BIND_SCRATCH ||
           (holder->kind == KM_BIND_WRITABLE && strcmp(holder->source, holder->path) != 0);
}

static void add_file(km_view *view, const km_trail *trail, size_t file) {
    KM_AUTO(km_strings_drop) km_strings places = km_view_places(view, trail->end);
    const km_bind *holder = km_view_holder(view, trail->end);
    if (holder != NULL && holder->kind == KM_BIND_HIDDEN) /* a well-known credential in a granted home */
        km_paths_add(&places, trail->end);
    for (size_t i = 0; i < places.count; i++)
        add_place(view, places.items[i], file, true);
    if (has_room(holder) && !km_strings_has(&places, trail->end) && !km_path_is_kernels(trail->end))
        add_place(view, trail->end, file, false);
    km_view_add_links(view, trail);
}

/* Such a link would choose which of the user's files is shown, sent as a key, or written. */
static KM_RESULT refuse_planted_link(const km_view *view, const char *path, km_error *err) {
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
    const char *link = km_view_planted_link(view, &trail);
    if (link == NULL || trail.failure != 0 || km_view_was_in_reach(view, trail.end))
        return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "a sandbox could have made the symlink %s, which leads to the key file %s; if that is the "
                   "file you mean, name it in the policy",
                   link, trail.end);
}

KM_RESULT km_shown_add(km_view *view, const km_plan *plan, km_error *err) {
    for (size_t i = 0; i < plan->key_files.count; i++)
        KM_TRY(refuse_planted_link(view, plan->key_files.items[i], err));
    for (size_t i = 0; i < plan->shown_count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(plan->shown[i].path);
        if (trail.failure == 0 && !is_hidden_by_user(view, plan, trail.end))
            add_file(view, &trail, i);
    }
    return KM_OK;
}

static KM_RESULT cover(const km_shown_spot *spot, km_slice content, size_t number, km_error *err) {
    KM_AUTO(km_fd_drop) int entry = km_path_open_exactly(spot->path);
    if (entry < 0 && (errno == EACCES || errno == ENOENT)) /* the command can't get there either */
        return KM_OK;
    KM_AUTO(km_free_drop) char *name = km_format("%zu", number);
    KM_AUTO(km_free_drop) char *copy = km_path_join(COPIES, name);
    KM_TRY(km_graft_write(COPIES, name, content, err));
    return km_mount_bind(copy, spot->path, KM_MOUNT_READ_ONLY, err);
}

/* A plain file, since agents rewrite theirs. A lasting home may have anything there, or be in use. */
static KM_RESULT write_copy(const char *path, const char *run_id, km_slice content, km_error *err) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    KM_AUTO(km_free_drop) char *draft = km_format(".keymoat-%s", run_id);
    KM_TRY(km_mount_point_make(parent, true, err));
    KM_AUTO(km_fd_drop) int folder = km_path_open_exactly(parent);
    KM_AUTO(km_fd_drop)
    int fd = folder < 0 ? -1 : openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return km_fail_errno(err, "cannot write in %s", parent);
    km_status status = km_fd_write(fd, path, content, err);
    if (!km_failed(status) && renameat(folder, draft, folder, km_path_name(path)) < 0)
        status = km_fail_errno(err, "cannot replace what is there");
    if (km_failed(status))
        unlinkat(folder, draft, 0);
    return status;
}

/* Only where nothing is yet, and never among the user's own files. */
static KM_RESULT seed_home(const km_view *view, const km_plan *plan, km_error *err) {
    const km_strings *seed = &plan->files.seed;
    for (size_t i = 0; i < seed->count; i += 2) {
        KM_AUTO(km_free_drop) char *path = km_path_join(view->home, seed->items[i]);
        struct stat status;
        if (has_room(km_view_holder(view, path)) && lstat(path, &status) < 0 && errno == ENOENT &&
            km_failed(write_copy(path, plan->run_id, km_slice_of(seed->items[i + 1]), err)))
            return km_fail(err, err->code, "files.seed: cannot write %s in the sandbox's home: %s",
                           seed->items[i], err->reason);
    }
    return KM_OK;
}

KM_RESULT km_shown_place(const km_view *view, const km_plan *plan, km_error *err) {
    KM_TRY(seed_home(view, plan, err));
    for (size_t i = 0; i < view->shown_count; i++) {
        const km_shown_spot *spot = &view->shown[i];
        km_slice content = km_buffer_slice(&plan->shown[spot->file].content);
        if (km_failed(spot->is_cover ? cover(spot, content, i, err)
                                     : write_copy(spot->path, plan->run_id, content, err)))
            return km_fail(err, err->code, "cannot show %s with fakes in it%s: %s", spot->path,
                           !spot->is_cover && km_view_can_change(view, spot->path)
                               ? " (remove what a run has left in the way, in the lasting home)"
                               : "",
                           err->reason);
    }
    return KM_OK;
}

#include "sandbox/files/guards.h"

#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox/files/pins.h"

typedef km_status (*guard_fn)(km_view *view, const km_trail *trail, km_error *err);

/* No mount covers an inherited descriptor: a file can be truncated, or opened again through /proc, and a
 * log in a pipe can be given forged records. A pipe that was input has been read, and a terminal keeps
 * nothing. */
static KM_RESULT refuse_as_standard_stream(const char *path, km_error *err) {
    static const char *const names[] = {"input; pass that through a pipe",
                                        "output; give it a file of its own",
                                        "error; give it a file of its own"};
    struct stat guarded;
    if (stat(path, &guarded) < 0 || S_ISCHR(guarded.st_mode))
        return KM_OK;
    for (int fd = S_ISREG(guarded.st_mode) ? STDIN_FILENO : STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat stream;
        if (fstat(fd, &stream) == 0 && km_is_same_file(&stream, &guarded))
            return km_fail(err, KM_E_USAGE, "%s must be kept from the command, but is its standard %s", path,
                           names[fd]);
    }
    return KM_OK;
}

/* Nothing tells where a file's other names are, so any writable folder on its file system may hold one. */
static bool may_have_link_in_reach(const km_view *view, const km_trail *trail) {
    if (S_ISDIR(trail->status.st_mode) || trail->status.st_nlink < 2 || km_path_is_systems(trail->end))
        return false;
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind == KM_BIND_WRITABLE && bind->status.st_dev == trail->status.st_dev)
            return true;
    return false;
}

/* The places to cover, of which a missing path has none. Fails where a cover would not be enough. */
static KM_RESULT find_covers(const km_view *view, const km_trail *trail, km_strings *places, km_error *err) {
    if (trail->failure != 0)
        return KM_OK;
    *places = km_view_places(view, trail->end);
    if (km_path_is_within(view->project, trail->end) || km_strings_has(places, view->project))
        return km_fail(err, KM_E_USAGE,
                       "the working directory is in %s, which the command must not change; "
                       "start keymoat in another folder",
                       trail->end);
    const km_bind *home = km_view_at(view, view->home);
    if (home->kind == KM_BIND_WRITABLE && km_path_is_within(home->source, trail->end))
        return km_fail(err, KM_E_USAGE,
                       "the home %s is in %s, which the command must not change; choose another",
                       home->source, trail->end);
    bool is_linked = may_have_link_in_reach(view, trail);
    for (size_t i = 0; i < places->count; i++)
        is_linked = is_linked || (km_view_can_change(view, places->items[i]) &&
                                  !S_ISDIR(trail->status.st_mode) && trail->status.st_nlink > 1);
    if (is_linked)
        return km_fail(err, KM_E_USAGE,
                       "%s has another hard link, through which the command could reach it; "
                       "replace it with a copy",
                       trail->end);
    return KM_OK;
}

static KM_RESULT hide_existing(km_view *view, const km_trail *trail, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings places = {0};
    KM_TRY(find_covers(view, trail, &places, err));
    for (size_t i = 0; i < places.count; i++)
        km_paths_add(&view->hidden, places.items[i]);
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (km_bind_is_hosts(bind) && bind->kind != KM_BIND_DEVICE &&
            km_path_is_within(bind->source, trail->end))
            km_paths_add(&view->hidden, bind->path);
    return KM_OK;
}

static KM_RESULT protect_existing(km_view *view, const km_trail *trail, km_error *err) {
    KM_TRY(refuse_as_standard_stream(trail->end, err));
    KM_AUTO(km_strings_drop) km_strings places = {0};
    KM_TRY(find_covers(view, trail, &places, err));
    for (size_t i = 0; i < places.count; i++)
        if (km_view_can_change(view, places.items[i]))
            km_paths_add(&view->read_only, places.items[i]);
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (bind->kind == KM_BIND_WRITABLE && km_path_is_within(bind->source, trail->end))
            km_paths_add(&view->read_only, bind->path);
    return KM_OK;
}

/* A mount needs something to stand on, and a stand-in would be left in the project after SIGKILL. So a
 * missing path is safe only where nothing can be made. */
static KM_RESULT secure_the_way(km_view *view, const km_trail *trail, km_error *err) {
    km_pins_add_trail(view, trail);
    if (trail->failure == 0)
        return KM_OK;
    KM_AUTO(km_strings_drop) km_strings places = km_view_places(view, trail->end);
    for (size_t i = 0; i < places.count; i++) {
        const char *place = places.items[i];
        if (km_view_can_change(view, place) && !km_path_is_within_any(place, &view->read_only) &&
            !km_path_is_within_any(place, &view->hidden))
            return km_fail(err, KM_E_USAGE,
                           "cannot keep the command from creating %s (%s), which keymoat would later trust; "
                           "create it first, or start keymoat in another folder",
                           trail->end, strerror(trail->failure));
    }
    return KM_OK;
}

/* Where all of HOME is granted, keymoat's folders in it must exist to be covered. */
static KM_RESULT make_own_folder(km_view *view, const km_trail *trail, km_error *err) {
    const char *name = km_path_name(trail->rest != NULL ? trail->rest : trail->end);
    bool is_needed = trail->failure == ENOENT && strcmp(name, "keymoat") == 0 &&
                     km_path_is_within(trail->end, view->home) && km_view_is_writable(view, trail->end) &&
                     km_path_is_within_any(trail->end, &view->lifted);
    return is_needed ? km_trail_make_folders(trail, err) : KM_OK;
}

static KM_RESULT guard_each(km_view *view, const km_strings *paths, guard_fn guard, km_error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        if (paths->items[i][0] != '/')
            return km_fail(err, KM_E_CONTROL, "the path to guard %s is not absolute", paths->items[i]);
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(paths->items[i]);
        KM_TRY(guard(view, &trail, err));
    }
    return KM_OK;
}

KM_RESULT km_guards_add(km_view *view, const km_strings *hide, const km_strings *protect, km_error *err) {
    for (size_t i = 0; i < hide->count; i++) /* by the name given: a here-document has no other */
        KM_TRY(refuse_as_standard_stream(hide->items[i], err));
    KM_TRY(guard_each(view, hide, make_own_folder, err));
    KM_TRY(guard_each(view, protect, make_own_folder, err));
    KM_TRY(guard_each(view, hide, hide_existing, err));
    KM_TRY(guard_each(view, protect, protect_existing, err));
    KM_TRY(guard_each(view, hide, secure_the_way, err));
    KM_TRY(guard_each(view, protect, secure_the_way, err));
    km_paths_sort(&view->pinned);
    km_paths_sort(&view->read_only);
    km_paths_sort(&view->hidden);
    return KM_OK;
}

#include "sandbox/files/view.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* Runtimes size their thread pools and heaps by these. The rest of /sys describes the host. */
static const char *const hardware_folders[] = {"/sys/devices/system/cpu",
                                               "/sys/kernel/mm/transparent_hugepage"};
static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};
static const char *const scratch_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};

const km_bind *km_view_holder(const km_view *view, const char *path) {
    const km_bind *deepest = NULL;
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (km_path_is_within(path, bind->path) && (!deepest || km_path_is_within(bind->path, deepest->path)))
            deepest = bind;
    return deepest;
}

const km_bind *km_view_at(const km_view *view, const char *path) {
    const km_bind *bind = km_view_holder(view, path);
    return bind != NULL && strcmp(bind->path, path) == 0 ? bind : NULL;
}

const km_bind *km_view_find(const km_view *view, const char *path) {
    const km_bind *bind = km_view_holder(view, path);
    return km_bind_is_hosts(bind) && strcmp(bind->source, bind->path) == 0 ? bind : NULL;
}

bool km_view_is_writable(const km_view *view, const char *path) {
    const km_bind *bind = km_view_find(view, path);
    return bind != NULL && bind->kind == KM_BIND_WRITABLE;
}

const km_bind *km_view_writable_base(const km_view *view, const char *path) {
    const km_bind *bind = km_view_find(view, path);
    while (bind != NULL && bind->kind == KM_BIND_LOCKED) {
        KM_AUTO(km_free_drop) char *parent = km_path_parent(bind->path);
        bind = km_view_find(view, parent);
    }
    return bind != NULL && bind->kind == KM_BIND_WRITABLE ? bind : NULL;
}

bool km_view_can_change(const km_view *view, const char *path) {
    const km_bind *bind = km_view_holder(view, path);
    return bind != NULL && bind->kind == KM_BIND_WRITABLE;
}

bool km_view_is_redundant(const km_view *view, const km_bind *bind) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(bind->path);
    return bind->kind == KM_BIND_WRITABLE && km_view_is_writable(view, parent) &&
           strcmp(bind->path, view->project) != 0 && strcmp(bind->path, view->home) != 0;
}

/* Folders are compared by identity, because the host may have mounted one under several names. */
km_strings km_view_places(const km_view *view, const char *path) {
    km_strings places = {0};
    for (size_t len = strlen(path); len > 1; len--) {
        if (path[len] != '/' && path[len] != '\0')
            continue;
        KM_AUTO(km_free_drop) char *above = km_slice_dup((km_slice){path, len});
        struct stat status;
        if (lstat(above, &status) < 0)
            continue;
        for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++) {
            if (!km_bind_is_hosts(bind) || bind->kind == KM_BIND_DEVICE ||
                !km_is_same_file(&bind->status, &status))
                continue;
            KM_AUTO(km_free_drop) char *place = km_format("%s%s", bind->path, path + len);
            if (km_view_holder(view, place) == bind)
                km_paths_add(&places, place);
        }
    }
    return places;
}

/* A project that is locked today may have been writable yesterday. */
bool km_view_was_in_reach(const km_view *view, const char *path) {
    if (km_view_is_writable(view, path) ||
        (km_path_is_within(path, view->project) && !km_folder_is_shared(view->project) &&
         !km_view_holds_home(view, view->project)))
        return true;
    const km_bind *home = km_view_at(view, view->home);
    return home->kind == KM_BIND_WRITABLE && km_path_is_within(path, home->source);
}

const char *km_view_planted_link(const km_view *view, const km_trail *trail) {
    for (size_t i = 0; i < trail->links.count; i++) {
        KM_AUTO(km_free_drop) char *folder = km_path_parent(trail->links.items[i]);
        if (strcmp(folder, "/") != 0 && km_view_was_in_reach(view, folder))
            return trail->links.items[i];
    }
    return NULL;
}

static void bind_drop(km_bind *bind) {
    free(bind->path);
    free(bind->source);
    km_fd_drop(&bind->tree);
}

void km_view_remove(km_view *view, km_bind *bind) {
    bind_drop(bind);
    *bind = view->binds[--view->bind_count];
}

km_bind *km_view_put(km_view *view, const char *path, km_bind_kind kind, const struct stat *status) {
    km_bind fresh = {.path = km_strdup(path), .source = km_strdup(path), .kind = kind, .tree = -1};
    fresh.status = status != NULL ? *status : (struct stat){.st_mode = S_IFDIR};
    const km_bind *old = km_view_at(view, path);
    size_t index = old != NULL ? (size_t)(old - view->binds) : view->bind_count;
    if (old != NULL)
        bind_drop(&view->binds[index]);
    else
        view->binds = km_resize(view->binds, ++view->bind_count, sizeof *view->binds);
    view->binds[index] = fresh;
    return &view->binds[index];
}

void km_view_add_link(km_view *view, const char *path) {
    for (size_t i = 0; i < view->link_count; i++)
        if (strcmp(view->links[i].path, path) == 0)
            return;
    char *target = km_path_is_kernels(path) ? NULL : km_link_read(AT_FDCWD, path);
    if (target == NULL)
        return;
    view->links = km_resize(view->links, view->link_count + 1, sizeof *view->links);
    view->links[view->link_count++] = (km_link){km_strdup(path), target};
}

void km_view_add_links(km_view *view, const km_trail *trail) {
    for (size_t i = 0; i < trail->links.count; i++)
        km_view_add_link(view, trail->links.items[i]);
}

void km_view_add(km_view *view, const km_trail *trail, km_bind_kind kind) {
    km_view_add_links(view, trail);
    if (km_view_find(view, trail->end) == NULL)
        km_view_put(view, trail->end, kind, &trail->status);
}

static void add_existing(km_view *view, const char *const *paths, size_t count, km_bind_kind kind) {
    for (size_t i = 0; i < count; i++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(paths[i]);
        if (trail.failure == 0)
            km_view_add(view, &trail, kind);
    }
}

static char *without_spare_slashes(const char *path) {
    KM_AUTO(km_buffer_drop) km_buffer plain = {0};
    for (km_slice rest = km_slice_of(path); rest.len > 0;) {
        km_slice name = km_slice_cut(&rest, '/');
        if (name.len > 0)
            km_buffer_format(&plain, "/%.*s", KM_SLICE_ARGS(name));
    }
    return km_slice_dup(km_buffer_slice(&plain));
}

static void set_home(km_view *view, const char *home) {
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(home);
    view->home = trail.failure == 0 ? km_strdup(trail.end) : without_spare_slashes(home);
    km_view_add_links(view, &trail);
}

bool km_view_holds_home(const km_view *view, const char *folder) {
    return km_path_is_within(view->home, folder) ||
           (view->account_home != NULL && km_path_is_within(view->account_home, folder));
}

static KM_RESULT add_project(km_view *view, km_error *err) {
    view->project = getcwd(NULL, 0);
    if (view->project == NULL)
        return km_fail_errno(err, "cannot find the working directory");
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(view->project);
    if (trail.failure != 0 || trail.links.count > 0)
        return km_fail(err, KM_E_SYSTEM, "cannot reach the working directory %s by its path: %s",
                       view->project, trail.failure != 0 ? strerror(trail.failure) : "it has moved");
    km_view_put(view, view->project, KM_BIND_WRITABLE, &trail.status);
    return KM_OK;
}

KM_RESULT km_view_start(km_view *view, const char *home, const char *account_home, km_error *err) {
    set_home(view, home);
    view->account_home = account_home != NULL ? realpath(account_home, NULL) : NULL;
    add_existing(view, km_system_folders, KM_COUNT(km_system_folders), KM_BIND_SYSTEM);
    add_existing(view, hardware_folders, KM_COUNT(hardware_folders), KM_BIND_SYSTEM);
    add_existing(view, devices, KM_COUNT(devices), KM_BIND_DEVICE);
    for (size_t i = 0; i < KM_COUNT(scratch_folders); i++)
        km_view_put(view, scratch_folders[i], KM_BIND_SCRATCH, NULL);
    km_view_put(view, view->home, KM_BIND_SCRATCH, NULL);
    return add_project(view, err);
}

void km_view_drop(km_view *view) {
    for (size_t i = 0; i < view->bind_count; i++)
        bind_drop(&view->binds[i]);
    for (size_t i = 0; i < view->link_count; i++) {
        free(view->links[i].path);
        free(view->links[i].target);
    }
    for (size_t i = 0; i < view->shown_count; i++)
        free(view->shown[i].path);
    free(view->shown);
    free(view->binds);
    free(view->links);
    free(view->project);
    free(view->home);
    free(view->account_home);
    km_strings *lists[] = {&view->granted, &view->lifted,    &view->pinned,  &view->read_only,
                           &view->hidden,  &view->forbidden, &view->awaited, &view->repositories,
                           &view->bare,    &view->unborn};
    for (size_t i = 0; i < KM_COUNT(lists); i++)
        km_strings_drop(lists[i]);
    km_buffer_drop(&view->git_config);
    *view = (km_view){0};
}

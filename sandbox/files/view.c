#include "sandbox/files/view.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static const char *const system_folders[] = {"/usr",   "/etc",   "/bin",    "/sbin",     "/lib",
                                             "/lib32", "/lib64", "/libx32", "/nix/store"};
/* Runtimes size their thread pools and heaps by these. The rest of /sys describes the host. */
static const char *const hardware_folders[] = {"/sys/devices/system/cpu",
                                               "/sys/kernel/mm/transparent_hugepage"};
static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};
static const char *const kernel_folders[] = {"/proc", "/sys", "/dev"};
static const char *const shared_folders[] = {"/",
                                             "/boot",
                                             "/home",
                                             "/nix",
                                             "/opt",
                                             "/run",
                                             "/run/user",
                                             "/tmp",
                                             "/usr/bin",
                                             "/usr/sbin",
                                             "/usr/lib",
                                             "/usr/lib64",
                                             "/usr/share",
                                             "/usr/local",
                                             "/usr/local/bin",
                                             "/usr/local/sbin",
                                             "/usr/local/lib",
                                             "/var",
                                             "/var/lib",
                                             "/var/tmp"};

static bool is_listed(const char *path, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(path, list[i]) == 0)
            return true;
    return false;
}

static bool is_within_listed(const char *path, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (km_path_is_within(path, list[i]))
            return true;
    return false;
}

bool km_path_is_kernels(const char *path) {
    return is_within_listed(path, kernel_folders, KM_COUNT(kernel_folders));
}

bool km_path_is_systems(const char *path) {
    return is_within_listed(path, system_folders, KM_COUNT(system_folders));
}

bool km_folder_is_shared(const char *path) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    return is_listed(path, system_folders, KM_COUNT(system_folders)) ||
           is_listed(path, shared_folders, KM_COUNT(shared_folders)) || km_path_is_kernels(path) ||
           km_path_is_within(path, KM_OWN_FOLDER) || strcmp(parent, "/run/user") == 0;
}

bool km_view_can_be_home(const char *path) {
    if (path == NULL || path[0] != '/')
        return false;
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(path);
    if (trail.failure != 0) /* then it is made inside, which takes a plain path outside the system folders */
        return trail.links.count == 0 && strstr(path, "/.") == NULL && !km_path_is_systems(trail.end) &&
               !km_path_is_kernels(trail.end) && !km_folder_is_shared(path);
    return S_ISDIR(trail.status.st_mode) && !km_folder_is_shared(trail.end);
}

const km_bind *km_view_find(const km_view *view, const char *path) {
    const km_bind *deepest = NULL;
    for (const km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++)
        if (km_path_is_within(path, bind->path) && (!deepest || km_path_is_within(bind->path, deepest->path)))
            deepest = bind;
    bool is_under_empty_home = deepest != NULL && km_path_is_within(path, view->home) &&
                               !km_path_is_within(deepest->path, view->home);
    return is_under_empty_home ? NULL : deepest;
}

bool km_view_is_writable(const km_view *view, const char *path) {
    const km_bind *bind = km_view_find(view, path);
    return bind != NULL && bind->kind == KM_BIND_WRITABLE;
}

void km_view_add_link(km_view *view, const char *path) {
    char *target = km_path_is_kernels(path) ? NULL : km_link_read(AT_FDCWD, path);
    if (target == NULL)
        return;
    view->links = km_resize(view->links, view->link_count + 1, sizeof *view->links);
    view->links[view->link_count++] = (km_link){km_strdup(path), target};
}

static void add_links(km_view *view, const km_trail *trail) {
    for (size_t i = 0; i < trail->links.count; i++)
        km_view_add_link(view, trail->links.items[i]);
}

void km_view_add(km_view *view, const km_trail *trail, km_bind_kind kind) {
    add_links(view, trail);
    if (kind != KM_BIND_WRITABLE && km_view_find(view, trail->end) != NULL)
        return;
    view->binds = km_resize(view->binds, view->bind_count + 1, sizeof *view->binds);
    view->binds[view->bind_count++] = (km_bind){km_strdup(trail->end), kind, trail->status, -1};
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
    add_links(view, &trail);
}

bool km_view_holds_home(const km_view *view, const char *folder) {
    return km_path_is_within(view->home, folder) ||
           (view->account_home != NULL && km_path_is_within(view->account_home, folder));
}

static KM_RESULT add_project(km_view *view, km_error *err) {
    view->project = getcwd(NULL, 0);
    if (view->project == NULL)
        return km_fail_errno(err, "cannot find the working directory");
    const char *danger = NULL;
    if (km_folder_is_shared(view->project))
        danger = "belongs to the whole system";
    else if (km_view_holds_home(view, view->project))
        danger = "is or holds your home folder";
    if (danger != NULL)
        return km_fail(err, KM_E_USAGE,
                       "the working directory %s %s, and the command could read and change all of it; "
                       "start keymoat in a project's folder",
                       view->project, danger);
    KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(view->project);
    if (trail.failure != 0 || trail.links.count > 0)
        return km_fail(err, KM_E_SYSTEM, "cannot reach the working directory %s by its path: %s",
                       view->project, trail.failure != 0 ? strerror(trail.failure) : "it has moved");
    km_view_add(view, &trail, KM_BIND_WRITABLE);
    return KM_OK;
}

KM_RESULT km_view_start(km_view *view, const char *home, const char *account_home, km_error *err) {
    set_home(view, home);
    view->account_home = account_home != NULL ? realpath(account_home, NULL) : NULL;
    add_existing(view, system_folders, KM_COUNT(system_folders), KM_BIND_SYSTEM);
    add_existing(view, hardware_folders, KM_COUNT(hardware_folders), KM_BIND_SYSTEM);
    add_existing(view, devices, KM_COUNT(devices), KM_BIND_DEVICE);
    return add_project(view, err);
}

void km_view_drop(km_view *view) {
    for (size_t i = 0; i < view->bind_count; i++) {
        free(view->binds[i].path);
        km_fd_drop(&view->binds[i].tree);
    }
    for (size_t i = 0; i < view->link_count; i++) {
        free(view->links[i].path);
        free(view->links[i].target);
    }
    free(view->binds);
    free(view->links);
    free(view->project);
    free(view->home);
    free(view->account_home);
    km_strings_drop(&view->pinned);
    km_strings_drop(&view->read_only);
    km_strings_drop(&view->hidden);
    *view = (km_view){0};
}

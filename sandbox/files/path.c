#include "sandbox/files/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* The kernel's own limit. */
enum { MAX_LINKS = 40 };

bool km_path_is_within(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return len == 1 || (strncmp(path, folder, len) == 0 && (path[len] == '\0' || path[len] == '/'));
}

bool km_path_is_within_any(const char *path, const km_strings *folders) {
    for (size_t i = 0; i < folders->count; i++)
        if (km_path_is_within(path, folders->items[i]))
            return true;
    return false;
}

const char *km_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

char *km_path_parent(const char *path) {
    size_t name_at = (size_t)(km_path_name(path) - path);
    return name_at > 1 ? km_slice_dup((km_slice){path, name_at - 1}) : km_strdup("/");
}

void km_paths_add(km_strings *paths, const char *path) {
    if (!km_strings_has(paths, path))
        km_strings_add(paths, km_slice_of(path));
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void km_paths_sort(km_strings *paths) {
    if (paths->count > 1)
        qsort((void *)paths->items, paths->count, sizeof *paths->items, compare_paths);
}

char *km_link_read(int folder, const char *path) {
    char text[PATH_MAX];
    ssize_t len = readlinkat(folder, path, text, sizeof text);
    return len > 0 ? km_slice_dup((km_slice){text, (size_t)len}) : NULL;
}

int km_path_open_exactly(const char *path) {
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

char *km_fd_path(int fd) {
    return km_format("/proc/self/fd/%d", fd);
}

int km_file_reopen(int place) {
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    KM_AUTO(km_free_drop) char *path = km_fd_path(place);
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

km_strings km_folder_list(const char *path) {
    km_strings names = {0};
    KM_AUTO(km_fd_drop) int place = km_path_open_exactly(path);
    KM_AUTO(km_fd_drop) int folder = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (listing == NULL)
        return names;
    km_fd_take(&folder);
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            km_strings_add(&names, km_slice_of(entry->d_name));
    closedir(listing);
    return names;
}

static void move_to(km_trail *trail, char *path) {
    free(trail->end);
    trail->end = path;
    trail->failure = lstat(path, &trail->status) < 0 ? errno : 0;
}

static void step(km_trail *trail, km_slice name) {
    if (name.len == 0 || km_slice_eq(name, KM_SLICE(".")))
        return;
    km_strings_add(&trail->folders, km_slice_of(trail->end));
    KM_AUTO(km_free_drop) char *entry = km_slice_dup(name);
    move_to(trail, strcmp(entry, "..") == 0 ? km_path_parent(trail->end) : km_path_join(trail->end, entry));
}

/* Steps back from the symlink at the trail's end, and puts its text before the rest of the way. */
static void follow_link(km_trail *trail, km_buffer *way) {
    KM_AUTO(km_free_drop) char *target = km_link_read(AT_FDCWD, trail->end);
    if (target == NULL || trail->links.count == MAX_LINKS) {
        trail->failure = target == NULL ? errno : ELOOP;
        return;
    }
    km_strings_add(&trail->links, km_slice_of(trail->end));
    move_to(trail, target[0] == '/' ? km_strdup("/") : km_path_parent(trail->end));
    KM_AUTO(km_free_drop) char *rest = km_slice_dup(km_buffer_slice(way));
    km_buffer_clear(way);
    km_buffer_format(way, "%s/%s", target, rest);
}

km_trail km_trail_follow(const char *path) {
    km_trail trail = {0};
    KM_AUTO(km_buffer_drop) km_buffer way = {0};
    km_buffer_add_text(&way, path);
    move_to(&trail, km_strdup("/"));
    while (trail.failure == 0 && km_buffer_len(&way) > 0) {
        km_slice rest = km_buffer_slice(&way);
        step(&trail, km_slice_cut(&rest, '/'));
        km_buffer_consume(&way, km_buffer_len(&way) - rest.len);
        if (trail.failure == 0 && S_ISLNK(trail.status.st_mode))
            follow_link(&trail, &way);
    }
    if (km_buffer_len(&way) > 0)
        trail.rest = km_slice_dup(km_buffer_slice(&way));
    return trail;
}

char *km_trail_destination(const km_trail *trail) {
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_buffer_add_text(&path, trail->end);
    for (km_slice rest = km_slice_of(trail->rest != NULL ? trail->rest : ""); rest.len > 0;) {
        km_slice name = km_slice_cut(&rest, '/');
        if (km_slice_eq(name, KM_SLICE(".."))) /* it could lead anywhere from there */
            return km_strdup(trail->end);
        if (name.len > 0 && !km_slice_eq(name, KM_SLICE(".")))
            km_buffer_format(&path, "/%.*s", KM_SLICE_ARGS(name));
    }
    return km_slice_dup(km_buffer_slice(&path));
}

static bool make_and_enter(int *folder, const char *name) {
    struct stat above;
    if (fstat(*folder, &above) < 0)
        return false;
    bool is_new = mkdirat(*folder, name, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return false;
    int made = openat(*folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    km_fd_drop(folder);
    *folder = made;
    return made >= 0 &&
           (!is_new || geteuid() != 0 || fchownat(made, "", above.st_uid, above.st_gid, AT_EMPTY_PATH) == 0);
}

KM_RESULT km_trail_make_folders(const km_trail *trail, km_error *err) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(trail->end);
    KM_AUTO(km_fd_drop) int folder = km_path_open_exactly(parent);
    bool is_made = folder >= 0 && make_and_enter(&folder, km_path_name(trail->end));
    for (km_slice rest = km_slice_of(trail->rest != NULL ? trail->rest : ""); is_made && rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_cut(&rest, '/'));
        is_made = name[0] == '\0' || make_and_enter(&folder, name);
    }
    return is_made ? KM_OK : km_fail_errno(err, "cannot make the folder %s", trail->end);
}

void km_trail_drop(km_trail *trail) {
    km_strings_drop(&trail->folders);
    km_strings_drop(&trail->links);
    free(trail->end);
    free(trail->rest);
    trail->end = trail->rest = NULL;
}

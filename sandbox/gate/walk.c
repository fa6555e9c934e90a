#include "sandbox/gate/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/path.h"
#include "sandbox/gate/syscaller.h"

enum { MAX_LINKS = 40, MAX_STEPS = 65536 };

typedef struct {
    km_viewpoint *from;
    km_found found;
    km_buffer way;
    unsigned links;
} walker;

static bool examine(int fd, struct statx *status) {
    return statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, status) == 0;
}

km_found km_found_of(int fd) {
    km_found found = {.fd = fd, .is_through_proc = true};
    if (fd < 0 || !examine(fd, &found.status))
        found.failure = errno;
    return found;
}

void km_found_drop(km_found *found) {
    km_fd_drop(&found->fd);
    free(found->rest);
    km_strings_drop(&found->names);
    *found = KM_FOUND_NOTHING;
}

bool km_is_same_inode(const struct statx *a, const struct statx *b) {
    return a->stx_ino == b->stx_ino && a->stx_dev_major == b->stx_dev_major &&
           a->stx_dev_minor == b->stx_dev_minor;
}

static char *own_link_to(int fd) {
    return km_format("/proc/self/fd/%d", fd);
}

static char *path_of(int fd) {
    KM_AUTO(km_free_drop) char *link = own_link_to(fd);
    return km_link_read(AT_FDCWD, link);
}

static size_t depth_in(const km_strings *folders, const char *path) {
    size_t deepest = 0;
    for (size_t i = 0; i < folders->count; i++)
        if (km_path_is_within(path, folders->items[i]))
            deepest = KM_MAX(deepest, strlen(folders->items[i]));
    return deepest;
}

static bool is_in_proc(int fd) {
    struct statfs mount;
    return fstatfs(fd, &mount) == 0 && mount.f_type == PROC_SUPER_MAGIC;
}

/* /proc counts even when it is read-only: processes choose what it shows. */
static bool is_writable(const km_viewpoint *from, int fd) {
    if (from->assumed != NULL) {
        KM_AUTO(km_free_drop) char *path = path_of(fd);
        return path == NULL ||
               depth_in(&from->assumed->writable, path) > depth_in(&from->assumed->read_only, path);
    }
    struct statfs mount;
    return fstatfs(fd, &mount) < 0 || (mount.f_flags & ST_RDONLY) == 0 || mount.f_type == PROC_SUPER_MAGIC;
}

bool km_found_is_writable(const km_viewpoint *from, const km_found *found) {
    return is_writable(from, found->fd);
}

/* A mount point can't be renamed or removed, and the way to a read-only mount is made of them. */
static bool is_pinned(const km_viewpoint *from, int fd, const struct statx *status) {
    if (from->assumed == NULL)
        return (status->stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    KM_AUTO(km_free_drop) char *path = path_of(fd);
    for (size_t i = 0; path != NULL && i < from->assumed->read_only.count; i++)
        if (km_path_is_within(from->assumed->read_only.items[i], path))
            return true;
    return false;
}

static bool is_loose(const km_viewpoint *from, int fd, const struct statx *status) {
    return from->judges && !is_pinned(from, fd, status) && is_writable(from, fd);
}

/* Takes `fd` over. */
static void move_to(walker *walk, int fd) {
    km_found *found = &walk->found;
    if (fd < 0 || !examine(fd, &found->status)) {
        found->failure = errno;
        km_fd_drop(&fd);
        return;
    }
    km_fd_drop(&found->fd);
    found->fd = fd;
}

static void restart_at(walker *walk, int folder) {
    move_to(walk, fcntl(folder, F_DUPFD_CLOEXEC, 0));
}

static void go_on_with(walker *walk, const char *target) {
    KM_AUTO(km_free_drop) char *rest = km_slice_dup(km_buffer_slice(&walk->way));
    km_buffer_clear(&walk->way);
    km_buffer_format(&walk->way, "%s%s", target, rest);
    if (target[0] == '/')
        restart_at(walk, walk->from->root);
}

/* The kernel would take "self" to mean the launcher. Other links in /proc lead to an object, not a path. */
static void follow_in_proc(walker *walk, const char *name) {
    bool is_thread = strcmp(name, "thread-self") == 0;
    km_syscaller caller;
    walk->found.is_through_proc = true;
    if (!is_thread && strcmp(name, "self") != 0) {
        move_to(walk, openat(walk->found.fd, name, O_PATH | O_CLOEXEC));
    } else if (walk->from->thread != 0 && km_syscaller_identify(walk->from->thread, &caller)) {
        KM_AUTO(km_free_drop)
        char *target = is_thread ? km_format("%d/task/%d", caller.process_inside, caller.thread_inside)
                                 : km_format("%d", caller.process_inside);
        go_on_with(walk, target);
    } else {
        walk->found.failure = ENOENT;
    }
}

static void follow(walker *walk, int link, const char *name) {
    if (++walk->links > MAX_LINKS) {
        walk->found.failure = ELOOP;
    } else if (is_in_proc(link)) {
        follow_in_proc(walk, name);
    } else {
        KM_AUTO(km_free_drop) char *target = km_link_read(link, "");
        if (target == NULL)
            walk->found.failure = ENOENT;
        else
            go_on_with(walk, target);
    }
}

/* Where ".." leads depends on where the folder lies. At the sandbox's root the kernel stays put, as that is
 * also the top of its namespace. */
static void step_up(walker *walk) {
    km_found *found = &walk->found;
    found->is_fixed &= !is_loose(walk->from, found->fd, &found->status);
    move_to(walk, openat(found->fd, "..", O_PATH | O_CLOEXEC));
}

static void step_down(walker *walk, const char *name) {
    km_found *found = &walk->found;
    KM_AUTO(km_fd_drop) int entry = openat(found->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statx status;
    if (entry < 0 || !examine(entry, &status)) {
        found->failure = errno;
        found->is_fixed &= !(walk->from->judges && is_writable(walk->from, found->fd));
        return;
    }
    bool can_change = is_loose(walk->from, entry, &status);
    found->is_fixed &= !can_change;
    if (S_ISLNK(status.stx_mode)) {
        found->has_loose_link |= can_change;
        follow(walk, entry, name);
        return;
    }
    km_fd_drop(&found->fd);
    found->fd = km_fd_take(&entry);
    found->status = status;
}

/* The way keeps the slash that follows a name, so that only a folder can be followed by one. */
static void step(walker *walk) {
    km_slice rest = km_buffer_slice(&walk->way);
    KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_cut(&rest, '/'));
    km_buffer_consume(&walk->way, KM_MAX(strlen(name), 1));
    if (++walk->from->steps_taken > MAX_STEPS)
        walk->found.failure = ELOOP;
    else if (!S_ISDIR(walk->found.status.stx_mode))
        walk->found.failure = ENOTDIR;
    else if (strcmp(name, "..") == 0)
        step_up(walk);
    else if (name[0] != '\0' && strcmp(name, ".") != 0) {
        if (km_buffer_len(&walk->way) == 0)
            km_strings_add(&walk->found.names, km_slice_of(name));
        step_down(walk, name);
    }
    if (walk->found.failure != 0)
        walk->found.rest = km_format("%s%s", name, km_buffer_text(&walk->way));
}

km_found km_walk(km_viewpoint *from, const char *path) {
    walker walk = {.from = from, .found = {.fd = -1, .is_fixed = from->judges}};
    km_buffer_add_text(&walk.way, path);
    restart_at(&walk, path[0] == '/' ? from->root : from->folder);
    if (path[0] == '\0')
        walk.found.failure = ENOENT;
    while (walk.found.failure == 0 && km_buffer_len(&walk.way) > 0)
        step(&walk);
    walk.found.is_fixed &= walk.found.failure == 0 || walk.found.failure == ENOENT;
    km_buffer_drop(&walk.way);
    return walk.found;
}

int km_found_exec_failure(const km_found *found) {
    if (found->failure != 0)
        return found->failure;
    return S_ISREG(found->status.stx_mode) && faccessat(found->fd, "", X_OK, AT_EMPTY_PATH | AT_EACCESS) == 0
               ? 0
               : EACCES;
}

char *km_found_path(const km_found *found) {
    KM_AUTO(km_free_drop)
    char *reached = found->failure == 0 || found->failure == ENOENT ? path_of(found->fd) : NULL;
    if (reached == NULL || (found->failure != 0 && found->rest == NULL))
        return NULL;
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_buffer_add_text(&path, reached);
    for (km_slice rest = km_slice_of(found->rest != NULL ? found->rest : ""); rest.len > 0;) {
        km_slice name = km_slice_cut(&rest, '/');
        if (km_slice_eq(name, KM_SLICE("..")))
            return NULL;
        if (name.len > 0 && !km_slice_eq(name, KM_SLICE(".")))
            km_buffer_format(&path, "%s%.*s", km_buffer_len(&path) > 1 ? "/" : "", KM_SLICE_ARGS(name));
    }
    return km_slice_dup(km_buffer_slice(&path));
}

/* Without O_NONBLOCK, the sandbox could hold up the open with a lease. */
ssize_t km_found_read(const km_found *found, char *bytes, size_t size) {
    KM_AUTO(km_free_drop) char *link = own_link_to(found->fd);
    KM_AUTO(km_fd_drop)
    int file = S_ISREG(found->status.stx_mode) ? open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return file < 0 ? -1 : read(file, bytes, size);
}

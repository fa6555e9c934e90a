#include "sandbox/files/sources.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "sandbox/files/mount.h"
#include "sandbox/namespaces.h"

/* The last mapping that was made. Nearly always one serves every bind. */
typedef struct {
    int namespace;
    uid_t uid;
    gid_t gid;
} owner_map;

static void owner_map_drop(owner_map *map) {
    km_fd_drop(&map->namespace);
}

static uint64_t attributes_of(km_bind_kind kind) {
    if (kind == KM_BIND_WRITABLE)
        return MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    if (kind == KM_BIND_DEVICE) /* a device on a read-only mount can be written, but not changed */
        return MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC;
    return KM_MOUNT_READ_ONLY;
}

/* Mapping makes the sandbox the owner, so anywhere else it would open up what only root may read. */
static bool needs_mapping(const km_view *view, const km_bind *bind) {
    return bind->kind == KM_BIND_WRITABLE ||
           (bind->kind == KM_BIND_READABLE && !km_path_is_systems(bind->path)) ||
           (bind->kind == KM_BIND_TOOLCHAIN && km_path_is_within(bind->path, view->home) &&
            !km_path_is_systems(bind->path));
}

static KM_RESULT map_owner(km_bind *bind, uid_t sandbox_id, owner_map *map, km_error *err) {
    if (map->namespace < 0 || map->uid != bind->status.st_uid || map->gid != bind->status.st_gid) {
        owner_map_drop(map);
        *map = (owner_map){-1, bind->status.st_uid, bind->status.st_gid};
        KM_TRY(km_namespace_for_owner(map->uid, map->gid, sandbox_id, &map->namespace, err));
    }
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)map->namespace};
    if (mount_setattr(bind->tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) == 0)
        return KM_OK;
    bind->is_unmapped = true;
    if (bind->is_implied || S_ISSOCK(bind->status.st_mode) ||
        (bind->kind != KM_BIND_WRITABLE && (bind->status.st_mode & S_IROTH) != 0))
        return KM_OK; /* unmapped it allows less, and still works */
    return km_fail(err, KM_E_SYSTEM,
                   "started by root, keymoat needs an idmapped mount of %s, which its file system refuses "
                   "(%s); move it to ext4, XFS or Btrfs, or start keymoat as an ordinary user",
                   bind->source, strerror(errno));
}

static KM_RESULT open_source(km_bind *bind, km_error *err) {
    KM_AUTO(km_fd_drop) int source = km_path_open_exactly(bind->source);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return km_fail_errno(err, "cannot open %s", bind->source);
    if (!km_is_same_file(&status, &bind->status))
        return km_fail(err, KM_E_SYSTEM, "%s was replaced during the launch; try again", bind->source);
    bind->tree = km_mount_copy(source, attributes_of(bind->kind));
    if (bind->tree >= 0)
        return KM_OK;
    if (errno == EPERM)
        return km_fail(err, KM_E_SYSTEM,
                       "not permitted to mount %s; in a container, allow mounts (root needs CAP_SYS_ADMIN)",
                       bind->source);
    return km_fail_errno(err, "cannot mount %s", bind->source);
}

KM_RESULT km_sources_open(km_view *view, const km_identity *identity, km_error *err) {
    KM_AUTO(owner_map_drop) owner_map map = {.namespace = -1};
    for (km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++) {
        if (bind->kind > KM_BIND_WRITABLE)
            continue;
        KM_TRY(open_source(bind, err));
        if (identity->is_root && needs_mapping(view, bind))
            KM_TRY(map_owner(bind, identity->host_uid, &map, err));
    }
    return KM_OK;
}

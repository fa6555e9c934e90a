#include "cli/demo/offline.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/namespaces.h"

static KM_RESULT keep_id(const char *map_path, unsigned id, km_error *err) {
    KM_AUTO(km_free_drop) char *line = km_format("%u %u 1\n", id, id);
    if (km_failed(km_file_write(map_path, km_slice_of(line), err)))
        return km_namespaces_refused("map the demo's ids", err);
    return KM_OK;
}

/* The user keeps their id, so the programs that the demo starts get no capabilities. */
static KM_RESULT enter_user_namespace(km_error *err) {
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWUSER) < 0 || km_failed(km_file_write("/proc/self/setgroups", KM_SLICE("deny"), err)))
        return km_namespaces_refused("make the demo's user namespace", err);
    KM_TRY(keep_id("/proc/self/uid_map", uid, err));
    return keep_id("/proc/self/gid_map", gid, err);
}

KM_RESULT km_demo_go_offline(km_error *err) {
    if (geteuid() != 0)
        KM_TRY(enter_user_namespace(err));
    if (unshare(CLONE_NEWNET) < 0)
        return km_namespaces_refused("make the demo's network namespace", err);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    KM_AUTO(km_fd_drop) int any_socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (any_socket < 0 || ioctl(any_socket, SIOCSIFFLAGS, &loopback) < 0)
        return km_namespaces_refused("bring up the demo's loopback", err);
    return KM_OK;
}

#include "base/privilege.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

/* Ids that neither useradd, subordinate ranges nor systemd hand out. Adding the caller's process id
 * gives each run its own, so that runs share no per-user kernel limit and cannot signal each other. */
enum { FIRST_SPARE_ID = 1900000000, MAX_PID = 1 << 22 };

static bool map_covers(km_slice map, uid_t id) {
    while (map.len > 0) {
        km_slice line = km_slice_cut(&map, '\n');
        uint64_t first = 0;
        uint64_t outer = 0;
        uint64_t count = 0;
        if (km_slice_number(km_slice_word(&line), UINT32_MAX, &first) &&
            km_slice_number(km_slice_word(&line), UINT32_MAX, &outer) &&
            km_slice_number(km_slice_word(&line), UINT32_MAX, &count) && id >= first && id - first < count)
            return true;
    }
    return false;
}

KM_RESULT km_spare_id(km_role role, uid_t *id, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer map = {0};
    KM_TRY(km_file_read("/proc/self/uid_map", "the id map", KM_KIB(64), &map, err));
    *id = FIRST_SPARE_ID + (uid_t)role * MAX_PID + (uid_t)getpid();
    if (!map_covers(km_buffer_slice(&map), *id))
        return km_fail(err, KM_E_SYSTEM,
                       "this is root in a user namespace, which has no spare id to run under; "
                       "start keymoat as an ordinary user");
    return KM_OK;
}

KM_RESULT km_become(uid_t id, km_error *err) {
    if (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0)
        return km_fail_errno(err, "cannot change to the unprivileged id %u", id);
    return KM_OK;
}

KM_RESULT km_drop_bounding_set(km_error *err) {
    for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++)
        if (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0)
            return km_fail_errno(err, "cannot empty the capability bounding set");
    return KM_OK;
}

KM_RESULT km_drop_capabilities(km_error *err) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) < 0) /* the ambient set empties with the permitted one */
        return km_fail_errno(err, "cannot drop capabilities");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot set no_new_privs");
    return KM_OK;
}

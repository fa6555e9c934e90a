#include "sandbox/caps/hierarchies.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/setting.h"
#include "sandbox/files/path.h"

const char *km_controller_name(km_controller controller) {
    static const char *const names[] = {"memory", "pids", "cpu", "cpuacct", "freezer"};
    return names[controller];
}

/* `controller` is "" for v2. */
static char *own_path(km_slice memberships, const char *controller) {
    while (memberships.len > 0) {
        km_slice line = km_slice_cut(&memberships, '\n');
        km_slice_cut(&line, ':');
        km_slice controllers = km_slice_cut(&line, ':');
        if (controller[0] == '\0' ? controllers.len == 0 : km_list_has(controllers, ',', controller))
            return km_slice_dup(line);
    }
    return NULL;
}

/* mountinfo writes blanks and backslashes as three octal digits. */
static char *unescape(km_slice field) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    for (const char *at = field.ptr, *end = at + field.len; at < end; at++) {
        bool is_escape = at[0] == '\\' && end - at > 3;
        km_buffer_add_byte(&text,
                           (char)(is_escape ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : at[0]));
        at += is_escape ? 3 : 0;
    }
    return km_strdup(km_buffer_text(&text));
}

/* A container may see only a part of the hierarchy, and a cgroup outside its namespace as "/../name". */
static void place_in_mount(km_slice mount, km_slice memberships, const char *controller, km_place *place) {
    for (int skipped = 0; skipped < 3; skipped++)
        km_slice_word(&mount);
    KM_AUTO(km_free_drop) char *root = unescape(km_slice_word(&mount));
    KM_AUTO(km_free_drop) char *point = unescape(km_slice_word(&mount));
    KM_AUTO(km_free_drop) char *path = own_path(memberships, controller);
    if (place->folder != NULL || path == NULL || root[0] != '/' || !km_path_is_within(path, root) ||
        km_list_has(km_slice_of(path), '/', ".."))
        return;
    const char *below = strcmp(path, root) == 0 ? "" : strcmp(root, "/") == 0 ? path : path + strlen(root);
    *place = (km_place){km_format("%s%s", point, below), strlen(point)};
}

km_hierarchies km_hierarchies_parse(km_slice memberships, km_slice mounts) {
    km_hierarchies found = {0};
    while (mounts.len > 0) {
        km_slice mount = km_slice_cut(&mounts, '\n');
        km_slice rest = mount;
        while (rest.len > 0 && !km_slice_eq(km_slice_word(&rest), KM_SLICE("-")))
            continue;
        km_slice type = km_slice_word(&rest);
        km_slice_word(&rest);
        km_slice options = km_slice_word(&rest);
        if (km_slice_eq(type, KM_SLICE("cgroup2")))
            place_in_mount(mount, memberships, "", &found.v2);
        for (km_controller each = 0; each < KM_CONTROLLER_COUNT; each++)
            if (km_slice_eq(type, KM_SLICE("cgroup")) && km_list_has(options, ',', km_controller_name(each)))
                place_in_mount(mount, memberships, km_controller_name(each), &found.v1[each]);
    }
    return found;
}

km_hierarchies km_hierarchies_find(void) {
    KM_AUTO(km_buffer_drop) km_buffer memberships = km_setting_text(AT_FDCWD, "/proc/self/cgroup");
    KM_AUTO(km_buffer_drop) km_buffer mounts = km_setting_text(AT_FDCWD, "/proc/self/mountinfo");
    return km_hierarchies_parse(km_buffer_slice(&memberships), km_buffer_slice(&mounts));
}

void km_hierarchies_drop(km_hierarchies *hierarchies) {
    for (km_controller each = 0; each < KM_CONTROLLER_COUNT; each++)
        free(hierarchies->v1[each].folder);
    free(hierarchies->v2.folder);
    *hierarchies = (km_hierarchies){0};
}

uint64_t km_hierarchies_limit(const km_hierarchies *hierarchies, km_controller controller) {
    bool is_v1 = hierarchies->v1[controller].folder != NULL;
    const km_place *place = is_v1 ? &hierarchies->v1[controller] : &hierarchies->v2;
    const char *name = controller == KM_CONTROLLER_PIDS ? "pids.max"
                       : is_v1                          ? "memory.limit_in_bytes"
                                                        : "memory.max";
    uint64_t lowest = UINT64_MAX;
    for (size_t len = place->mount_len; place->folder != NULL && len <= strlen(place->folder); len++) {
        if (place->folder[len] != '/' && place->folder[len] != '\0')
            continue;
        KM_AUTO(km_free_drop) char *path = km_format("%.*s/%s", (int)len, place->folder, name);
        uint64_t limit = km_setting_number(AT_FDCWD, path, NULL, UINT64_MAX);
        lowest = KM_MIN(lowest, limit);
    }
    return lowest;
}

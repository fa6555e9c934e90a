#include "sandbox/files/landmarks.h"

#include "base/memory.h"
#include "sandbox/files/path.h"

const char *const km_system_folders[KM_SYSTEM_FOLDER_COUNT] = {
    "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"};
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
    return is_within_listed(path, km_system_folders, KM_COUNT(km_system_folders));
}

bool km_folder_is_shared(const char *path) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    return is_listed(path, km_system_folders, KM_COUNT(km_system_folders)) ||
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

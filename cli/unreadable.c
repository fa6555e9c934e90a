#include "cli/unreadable.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/path.h"

#define FILE_RIGHTS (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE)
#define FOLDER_RIGHTS (FILE_RIGHTS | LANDLOCK_ACCESS_FS_READ_DIR)

/* What can't be allowed stays unreadable. A symlink needs no rule: what it leads to decides. */
static void allow(int ruleset, const char *path) {
    KM_AUTO(km_fd_drop) int fd = km_open_without_links(path, O_PATH, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    struct landlock_path_beneath_attr rule = {S_ISDIR(status.st_mode) ? FOLDER_RIGHTS : FILE_RIGHTS, fd};
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* Landlock can only allow, so it is given all that lies beside the way to each tree. */
static void allow_beside(int ruleset, const char *folder, const km_strings *way, const km_strings *trees) {
    DIR *listing = opendir(folder);
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        KM_AUTO(km_free_drop) char *path = km_format("%s/%s", folder[1] != '\0' ? folder : "", entry->d_name);
        if (!km_strings_has(way, path) && !km_path_is_within_any(path, trees))
            allow(ruleset, path);
    }
    closedir(listing);
}

static void add_folders_above(const char *path, km_strings *way) {
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        KM_AUTO(km_free_drop)
        char *folder = km_slice_dup((km_slice){path, KM_MAX((size_t)(slash - path), 1)});
        km_paths_add(way, folder);
    }
}

KM_RESULT km_make_unreadable(const km_strings *trees, km_error *err) {
    if (trees->count == 0)
        return KM_OK;
    struct landlock_ruleset_attr handled = {.handled_access_fs = FOLDER_RIGHTS};
    KM_AUTO(km_fd_drop) int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    KM_AUTO(km_strings_drop) km_strings way = {0};
    for (size_t i = 0; i < trees->count; i++)
        add_folders_above(trees->items[i], &way);
    for (size_t i = 0; ruleset >= 0 && i < way.count; i++)
        allow_beside(ruleset, way.items[i], &way, trees);
    if (ruleset < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return km_fail_errno(err, "cannot keep it from what a sandbox can write, which takes Landlock");
    return KM_OK;
}

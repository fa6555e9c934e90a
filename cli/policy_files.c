/* glob(3) would not say which folders it searched, and sorts by the locale. */
#include "cli/policy_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

enum { MAX_MATCHES = 100000 };

static bool has_wildcard(const char *text) {
    return strpbrk(text, "*?[") != NULL;
}

static bool means_absent(int error) {
    return error == ENOENT || error == ENOTDIR;
}

static void folder_drop(DIR **folder) {
    if (*folder != NULL)
        closedir(*folder);
}

/* Hidden names, such as an editor's lock files, match only a pattern that starts with a dot. */
static KM_RESULT add_matches(const char *path, const char *pattern, km_strings *out, km_error *err) {
    KM_AUTO(folder_drop) DIR *folder = opendir(path);
    if (folder == NULL)
        return means_absent(errno) ? KM_OK : km_fail_errno(err, "cannot search the folder %s", path);
    while (out->count <= MAX_MATCHES) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL)
            return errno == 0 ? KM_OK : km_fail_errno(err, "cannot search the folder %s", path);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0)
            km_strings_adopt(out, km_path_join(path, entry->d_name));
    }
    return km_fail(err, KM_E_POLICY, "this pattern is over the limit of %d matches", MAX_MATCHES);
}

/* Replaces each path by those in it that `name` matches. */
static KM_RESULT descend(km_strings *paths, const char *name, km_strings *searched, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings folders = *paths;
    *paths = (km_strings){0};
    for (size_t i = 0; i < folders.count; i++) {
        if (!has_wildcard(name)) {
            km_strings_adopt(paths, km_path_join(folders.items[i], name));
            continue;
        }
        km_strings_add(searched, km_slice_of(folders.items[i]));
        KM_TRY(add_matches(folders.items[i], name, paths, err));
    }
    return KM_OK;
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Whatever else is wrong with a path, such as a symlink that leads nowhere, is reported when it is read. */
static void add_match(const km_policy_files *self, const char *path, bool may_be_absent, km_strings *paths,
                      km_strings *searched) {
    struct stat status;
    if (may_be_absent && lstat(path, &status) < 0 && means_absent(errno)) {
        if (errno == ENOENT) /* whoever makes it steers the policy */
            km_strings_add(searched, km_slice_of(path));
    } else if (stat(path, &status) < 0 || !km_is_same_file(&status, &self->policy)) {
        km_strings_add(paths, km_slice_of(path));
    }
}

static KM_RESULT find(km_includer *includer, const char *folder, const char *pattern, km_strings *paths,
                      km_strings *searched, km_error *err) {
    const km_policy_files *self = KM_OWNER(includer, km_policy_files, includer);
    KM_AUTO(km_strings_drop) km_strings found = {0};
    km_strings_add(&found, km_slice_of(folder));
    for (km_slice rest = km_slice_of(pattern); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_cut(&rest, '/'));
        if (name[0] != '\0' && strcmp(name, ".") != 0)
            KM_TRY(descend(&found, name, searched, err));
    }
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, compare_paths);
    for (size_t i = 0; i < found.count; i++)
        add_match(self, found.items[i], has_wildcard(pattern), paths, searched);
    return KM_OK;
}

/* Opening a FIFO must not hold up a reload. */
static KM_RESULT read_file(km_includer *includer, const char *path, km_buffer *text, km_error *err) {
    (void)includer;
    KM_AUTO(km_free_drop) char *what = km_format("the included file %s", path);
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return km_fail_errno(err, "cannot open %s", what);
    if (S_ISDIR(status.st_mode))
        return km_fail(err, KM_E_POLICY,
                       "%s is a folder; include its files with a pattern such as FOLDER/*.yaml", path);
    if (!S_ISREG(status.st_mode))
        return km_fail(err, KM_E_POLICY, "%s is not a regular file", what);
    return km_fd_read(fd, what, KM_POLICY_MAX_BYTES, text, err);
}

KM_RESULT km_policy_files_init(km_policy_files *files, const char *policy_path, km_error *err) {
    files->includer = (km_includer){find, read_file};
    return stat(policy_path, &files->policy) == 0
               ? KM_OK
               : km_fail_errno(err, "cannot open the policy %s", policy_path);
}

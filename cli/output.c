#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

typedef struct {
    const char *path, *name;
    int folder;
    bool exists;
    struct stat old;
} target;

static void target_drop(target *file) {
    km_fd_drop(&file->folder);
}

static bool is_standard_output(const km_arguments *arguments) {
    return arguments->output_path == NULL || strcmp(arguments->output_path, "-") == 0;
}

/* A sandbox may have written the project's folders. A link of its making could lead to any file of the
 * user's. */
static KM_RESULT open_folder(target *file, km_error *err) {
    size_t len = (size_t)(file->name - file->path);
    KM_AUTO(km_free_drop) char *folder = len > 0 ? km_slice_dup((km_slice){file->path, len}) : km_strdup(".");
    file->folder = km_open_without_links(folder, O_PATH | O_DIRECTORY, 0);
    if (file->folder < 0 && errno == ELOOP)
        return km_fail(err, KM_E_USAGE, "%s leads through a symbolic link; give the folder's real path",
                       file->path);
    if (file->folder < 0 || faccessat(file->folder, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return km_fail_errno(err, "cannot write %s", file->path);
    return KM_OK;
}

static KM_RESULT find_target(const km_arguments *arguments, target *file, km_error *err) {
    file->path = arguments->output_path;
    const char *slash = strrchr(file->path, '/');
    file->name = slash != NULL ? slash + 1 : file->path;
    if (file->name[0] == '\0')
        return km_fail(err, KM_E_USAGE, "%s names a folder, not a file", file->path);
    KM_TRY(open_folder(file, err));
    file->exists = fstatat(file->folder, file->name, &file->old, AT_SYMLINK_NOFOLLOW) == 0;
    if (!file->exists)
        return errno == ENOENT ? KM_OK : km_fail_errno(err, "cannot write %s", file->path);
    if (S_ISLNK(file->old.st_mode))
        return km_fail(err, KM_E_USAGE, "%s is a symbolic link; name the file itself", file->path);
    if (!S_ISREG(file->old.st_mode))
        return km_fail(err, KM_E_USAGE, "%s is not a plain file", file->path);
    if (!arguments->is_forced)
        return km_fail(err, KM_E_USAGE, "%s exists; --force replaces it", file->path);
    return KM_OK;
}

/* Whoever could read the old file can read the new one, and nobody else. */
static KM_RESULT inherit_access(int fd, const target *file, km_error *err) {
    struct stat made;
    if (fstat(fd, &made) < 0)
        return km_fail_errno(err, "cannot write %s", file->path);
    bool has_same_owners = made.st_uid == file->old.st_uid && made.st_gid == file->old.st_gid;
    if ((!has_same_owners && fchown(fd, file->old.st_uid, file->old.st_gid) < 0) ||
        fchmod(fd, file->old.st_mode & ACCESSPERMS) < 0)
        return km_fail_errno(err, "cannot give the new %s the owner and permissions of the old", file->path);
    return KM_OK;
}

static KM_RESULT fill(int fd, const target *file, km_slice content, km_error *err) {
    if (file->exists)
        KM_TRY(inherit_access(fd, file, err));
    KM_TRY(km_fd_write(fd, file->path, content, err));
    return fsync(fd) == 0 ? KM_OK : km_fail_errno(err, "cannot write %s", file->path);
}

/* Unlike renaming, linking replaces no file that has appeared meanwhile; not every file system can do both.
 */
static KM_RESULT put_in_place(const char *draft, const target *file, km_error *err) {
    if (renameat2(file->folder, draft, file->folder, file->name, file->exists ? 0 : RENAME_NOREPLACE) == 0 ||
        (errno == EINVAL && linkat(file->folder, draft, file->folder, file->name, 0) == 0))
        return KM_OK;
    return km_fail_errno(err, "cannot write %s", file->path);
}

static KM_RESULT write_file(const target *file, km_slice content, km_output_mode mode, km_error *err) {
    uint64_t nonce = 0;
    if (getrandom(&nonce, sizeof nonce, 0) < 0)
        return km_fail_errno(err, "cannot get random bytes");
    KM_AUTO(km_free_drop) char *draft = km_format(".keymoat-%016" PRIx64, nonce);
    KM_AUTO(km_fd_drop)
    int fd = openat(file->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    (mode_t)(file->exists ? KM_OUTPUT_PRIVATE : mode));
    if (fd < 0)
        return km_fail_errno(err, "cannot write %s", file->path);
    km_status status = fill(fd, file, content, err);
    if (!km_failed(status))
        status = put_in_place(draft, file, err);
    unlinkat(file->folder, draft, 0);
    return status;
}

KM_RESULT km_output_check(const km_arguments *arguments, km_error *err) {
    KM_AUTO(target_drop) target file = {.folder = -1};
    return is_standard_output(arguments) ? KM_OK : find_target(arguments, &file, err);
}

KM_RESULT km_output_write(const km_arguments *arguments, km_slice content, km_output_mode mode,
                          km_error *err) {
    if (is_standard_output(arguments))
        return fflush(stdout) == 0 ? km_fd_write(STDOUT_FILENO, "to standard output", content, err)
                                   : km_fail_errno(err, "cannot write to standard output");
    KM_AUTO(target_drop) target file = {.folder = -1};
    KM_TRY(find_target(arguments, &file, err));
    return write_file(&file, content, mode, err);
}

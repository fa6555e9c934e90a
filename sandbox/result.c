#include "sandbox/result.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/launcher.h"
#include "sandbox/terminal/console.h"

static int find_without_symlinks(const char *path, uint64_t flags) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static bool is_same_file(int first, int second) {
    struct stat a;
    struct stat b;
    return fstat(first, &a) == 0 && fstat(second, &b) == 0 && km_is_same_file(&a, &b);
}

/* Root could otherwise remove /dev/null, or the link /dev/stdout. */
static bool is_device(int folder, const char *name) {
    KM_AUTO(km_fd_drop) int devices = find_without_symlinks("/dev", O_DIRECTORY);
    struct stat found;
    return is_same_file(folder, devices) || (fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
                                             (S_ISCHR(found.st_mode) || S_ISBLK(found.st_mode)));
}

KM_RESULT km_result_open(const char *path, km_result_file *out, km_error *err) {
    if (path == NULL)
        return KM_OK;
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    KM_AUTO(km_free_drop) char *folder_path = km_slice_dup((km_slice){path, (size_t)(name - path)});
    KM_AUTO(km_fd_drop) int folder = find_without_symlinks(folder_path, O_DIRECTORY);
    if (folder < 0 && errno == ELOOP)
        return km_fail(err, KM_E_USAGE,
                       "--result %s leads through a symbolic link, which a sandbox may have left; name the "
                       "real folder",
                       path);
    if (folder >= 0 && is_device(folder, name))
        return km_fail(err, KM_E_USAGE, "--result %s is a device; name a file", path);
    int fd = -1;
    if (folder >= 0 && (unlinkat(folder, name, 0) == 0 || errno == ENOENT))
        fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return km_fail_errno(err, "cannot make the result file %s", path);
    *out = (km_result_file){fd, path};
    return KM_OK;
}

/* A harness gets plain strings, whatever bytes the sandbox chose. */
static json_t *printable(km_slice bytes) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_text_add_printable(&text, bytes);
    return km_json_from_bytes(km_buffer_slice(&text));
}

static json_t *describe_denials(const json_t *summary) {
    static const char *const texts[] = {"target", "reason", "option"};
    json_t *listed = json_object_get(summary, "denials");
    json_t *denials = km_must(json_is_array(listed) ? json_deep_copy(listed) : json_array());
    for (size_t i = 0; i < json_array_size(denials); i++) {
        json_t *denial = json_array_get(denials, i);
        for (size_t j = 0; j < KM_COUNT(texts); j++) {
            KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
            if (km_json_to_bytes(json_object_get(denial, texts[j]), &bytes))
                json_object_set_new(denial, texts[j], printable(km_buffer_slice(&bytes)));
        }
    }
    return denials;
}

static json_t *describe(const km_result *result) {
    json_t *usage = km_must(json_object());
    json_object_update(usage, json_object_get(result->summary, "totals"));
    json_object_update(usage, result->usage);
    return km_must(json_pack("{s:s?, s:i, s:s, s:o?, s:o, s:I, s:o}", "run", result->run, "status",
                             result->status, "cause", result->cause, "explanation",
                             result->explanation != NULL ? printable(km_slice_of(result->explanation)) : NULL,
                             "denials", describe_denials(result->summary), "more_denials",
                             json_integer_value(json_object_get(result->summary, "more")), "usage", usage));
}

/* This run's sandbox could not touch the file, though it may have locked its folder. Something else may have
 * replaced it or written to it. */
static KM_RESULT put(km_result_file *file, km_slice text, km_error *err) {
    KM_AUTO(km_fd_drop) int found = find_without_symlinks(file->path, 0);
    bool is_in_place = found < 0 ? errno == EACCES : is_same_file(found, file->fd);
    KM_AUTO(km_result_drop) km_result_file fresh = KM_NO_RESULT;
    if (ftruncate(file->fd, 0) < 0)
        return km_fail_errno(err, "cannot empty the result file %s", file->path);
    if (is_in_place)
        return km_fd_write(file->fd, "the result file", text, err);
    KM_TRY(km_result_open(file->path, &fresh, err));
    return km_fd_write(fresh.fd, "the result file", text, err);
}

int km_result_write(km_result_file *file, const km_result *result) {
    if (file->fd < 0)
        return result->status;
    KM_AUTO(km_json_drop) json_t *object = describe(result);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_message_encode(object, &text);
    km_error err;
    if (!km_failed(put(file, km_buffer_slice(&text), &err)))
        return result->status;
    km_console_say("%s", err.reason);
    return KM_EXIT_NO_SANDBOX;
}

int km_result_write_failure(km_result_file *file, const char *explanation) {
    return km_result_write(
        file, &(km_result){.status = KM_EXIT_NO_SANDBOX, .cause = "failure", .explanation = explanation});
}

void km_result_drop(km_result_file *file) {
    km_fd_drop(&file->fd);
}

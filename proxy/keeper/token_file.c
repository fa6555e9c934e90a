#include "proxy/keeper/token_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/keeper/encoding.h"
#include "proxy/keeper/key_file.h"
#include "proxy/keeper/key_text.h"
#include "proxy/keeper/sources.h"

enum { LOCK_STEP_MS = 20 };

typedef struct {
    const km_source *source;
    const km_exposure *exposure;
    char *path; /* with no symlink in it, so that a link stays a link */
    int fd;
    struct stat status;
} held_file;

static void held_file_drop(held_file *file) {
    free(file->path);
    file->path = NULL;
    km_fd_drop(&file->fd);
}

/* Whoever held the lock may have replaced the file, and then the new one is the one to lock. */
static KM_RESULT try_lock(held_file *file, bool *is_locked, km_error *err) {
    held_file_drop(file);
    file->path = realpath(file->source->path, NULL);
    if (file->path != NULL)
        file->fd = open(file->path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK); /* NFS locks only these */
    if (file->path != NULL && file->fd < 0)
        file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &file->status) < 0)
        return km_fail_errno(err, "cannot open the key file %s", file->source->path);
    if (flock(file->fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? KM_OK : km_fail_errno(err, "cannot lock %s", file->path);
    struct stat named;
    *is_locked = stat(file->source->path, &named) == 0 && km_is_same_file(&named, &file->status);
    return KM_OK;
}

static KM_RESULT lock(held_file *file, uint64_t timeout_ms, int asker, km_error *err) {
    for (uint64_t deadline = km_keeper_now_ms() + timeout_ms;;) {
        bool is_locked = false;
        KM_TRY(try_lock(file, &is_locked, err));
        if (is_locked)
            return KM_OK;
        if (km_keeper_now_ms() >= deadline || poll(&(struct pollfd){.fd = asker}, 1, LOCK_STEP_MS) > 0)
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "another process keeps %s locked", file->path);
    }
}

static KM_RESULT fill(int fd, const held_file *file, km_slice bytes, km_error *err) {
    KM_TRY(km_fd_write(fd, file->path, bytes, err));
    /* Without the old group, its rights must not pass to another. */
    bool keeps_group = fchown(fd, file->status.st_uid, file->status.st_gid) == 0 ||
                       fchown(fd, (uid_t)-1, file->status.st_gid) == 0;
    if (fchmod(fd, file->status.st_mode & (keeps_group ? 0777 : 0707)) < 0 || fsync(fd) < 0)
        return km_fail_errno(err, "cannot write %s", file->path);
    return KM_OK;
}

static KM_RESULT replace(const held_file *file, km_slice bytes, km_error *err) {
    KM_AUTO(km_free_drop) char *draft = km_format("%s.XXXXXX", file->path);
    KM_AUTO(km_fd_drop) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return km_fail_errno(err, "cannot make a file beside %s", file->path);
    km_status status = fill(fd, file, bytes, err);
    if (!km_failed(status) && rename(draft, file->path) < 0)
        status = km_fail_errno(err, "cannot replace %s", file->path);
    if (km_failed(status)) {
        unlink(draft);
        return status;
    }
    KM_AUTO(km_fd_drop) int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0 ? KM_OK
                                             : km_fail_errno(err, "cannot sync the folder of %s", file->path);
}

static KM_RESULT write_at(int fd, const char *path, size_t offset, km_slice bytes, km_error *err) {
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return km_fail_errno(err, "cannot write %s", path);
    KM_TRY(km_fd_write(fd, path, bytes, err));
    return fsync(fd) == 0 ? KM_OK : km_fail_errno(err, "cannot write %s", path);
}

/* Line ends at its end change no key file's meaning. */
static void pad(km_slice saved, size_t len, km_buffer *out) {
    out->is_sensitive = true;
    km_buffer_add(out, saved);
    while (km_buffer_len(out) < len)
        km_encoding_encode(km_encoding_of(saved), KM_SLICE("\n"), out);
}

/* What hides a file from a sandbox hides neither a draft beside it nor a file that takes its place. So the
 * file grows first and shrinks last, and is whole after each step, also on a disk that a sandbox has filled.
 */
static KM_RESULT overwrite(const char *path, km_slice before, km_slice after, km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return km_fail_errno(err, "cannot write %s", path);
    KM_AUTO(km_buffer_drop) km_buffer grown = {0};
    KM_AUTO(km_buffer_drop) km_buffer padded = {0};
    pad(before, after.len, &grown);
    pad(after, before.len, &padded);
    km_status status =
        write_at(fd, path, before.len, km_slice_skip(km_buffer_slice(&grown), before.len), err);
    if (!km_failed(status))
        KM_TRY(write_at(fd, path, 0, km_buffer_slice(&padded), err));
    if (ftruncate(fd, (off_t)(km_failed(status) ? before : after).len) < 0)
        return km_fail_errno(err, "cannot write %s", path);
    return status;
}

/* The file is read afresh: a program that knows nothing of the lock may have changed the rest of it. */
static KM_RESULT save(const held_file *file, km_slice token, km_error *err) {
    KM_AUTO(km_reading_drop) km_reading checked = {0};
    KM_AUTO(km_buffer_drop) km_buffer before = {0};
    KM_AUTO(km_buffer_drop) km_buffer after = {0};
    KM_TRY(km_secret_new(token, &checked.values[0], err));
    if (!S_ISREG(file->status.st_mode))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s is not an ordinary file", file->path);
    KM_TRY(km_key_file_read(file->path, 0, &before, NULL, err));
    if (km_failed(km_key_text_replace(file->source, km_buffer_slice(&before), token, &after, err)))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "cannot change %s: %s", file->path, err->reason);
    KM_AUTO(km_free_drop) char *folder = km_strdup(file->path);
    if (km_exposure_shows(file->exposure, dirname(folder)))
        return overwrite(file->path, km_buffer_slice(&before), km_buffer_slice(&after), err);
    return replace(file, km_buffer_slice(&after), err);
}

/* The lock is on the old file, so it can guard only one save. */
static void serve_lock(const held_file *file, int socket) {
    KM_AUTO(km_buffer_drop) km_buffer token = {.is_sensitive = true};
    size_t room = KM_SECRET_MAX_BYTES + 1;
    ssize_t got = TEMP_FAILURE_RETRY(recv(socket, km_buffer_reserve(&token, room), room, 0));
    if (got <= 0)
        return;
    km_buffer_commit(&token, (size_t)got);
    km_error outcome = {0};
    outcome.code = save(file, km_buffer_slice(&token), &outcome).code;
    km_socket_send(socket, (km_slice){(const char *)&outcome, sizeof outcome}, NULL);
}

static KM_RESULT hold_lock(km_call *call, km_error *err) {
    const km_secret_spec *spec = NULL;
    KM_TRY(km_call_secret(call, &spec, err));
    if (!km_source_is_file(&spec->refresh_token))
        return km_fail(err, KM_E_CONTROL, "its refresh token is not in a file");
    KM_AUTO(held_file_drop)
    held_file file = {.source = &spec->refresh_token, .exposure = call->config->exposure, .fd = -1};
    KM_TRY(lock(&file, spec->timeout_ms, call->socket, err));
    KM_TRY(km_attach_file_reading(call, spec, file.source, err));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    call->fds.items[call->fds.count++] = ends[1];
    if (km_call_reply(call, KM_OK, err))
        serve_lock(&file, ends[0]);
    _exit(EXIT_SUCCESS);
}

KM_RESULT km_answer_token_lock(km_call *call, km_error *err) {
    return km_call_leave_to_child(call, hold_lock, err);
}

#include "audit/report/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/report/event.h"
#include "base/file.h"
#include "base/memory.h"

enum { DATING_ENTRIES = 8, COPY_BYTES = 64 << 10 };

/* Without waiting, should a pipe have taken the file's place. */
static int open_log(const km_log_file *file) {
    return open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

void km_log_file_date(km_log_file *file) {
    file->first_ms = UINT64_MAX;
    KM_AUTO(km_fd_drop) int fd = file->pipe < 0 ? open_log(file) : -1;
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    for (int i = 0; i < DATING_ENTRIES && fd >= 0; i++) {
        km_log_entry entry;
        km_event event;
        km_error err;
        if (km_failed(km_log_reader_next(&reader, file->path, &entry, &err)))
            return;
        if (km_event_read(&entry, &event) == NULL) {
            file->first_ms = event.time_ms;
            return;
        }
    }
}

bool km_log_file_has_changed(const km_log_file *file) {
    const struct stat *now = &file->status, *then = &file->status_read;
    return now->st_size != then->st_size || now->st_ctim.tv_sec != then->st_ctim.tv_sec ||
           now->st_ctim.tv_nsec != then->st_ctim.tv_nsec || !km_is_same_file(now, then);
}

void km_log_file_rewind(km_log_file *file) {
    file->status_read = (struct stat){0};
    file->offset = 0;
    file->lines_before_rewind = file->lines_passed;
    file->lines_passed = 0;
    file->is_skipping = false;
}

static size_t read_head(int fd, char head[KM_LOG_HEAD_BYTES]) {
    ssize_t got = pread(fd, head, KM_LOG_HEAD_BYTES, 0);
    return got > 0 ? (size_t)got : 0;
}

/* Its size would not show that a file was emptied and has grown again, or that its inode was reused. */
static void rewind_if_replaced(km_log_file *file, int fd, const struct stat *status) {
    char head[KM_LOG_HEAD_BYTES];
    size_t len = read_head(fd, head);
    if (status->st_size >= file->offset &&
        km_slice_starts((km_slice){head, len}, (km_slice){file->head, file->head_len}))
        return;
    km_log_file_rewind(file);
    file->lines_before_rewind = file->head_len = 0;
}

typedef struct {
    const km_shelf_reader *reader;
    int fd;
} reading;

static bool may_read(void *user) {
    const reading *self = user;
    return self->reader->may_read(self->reader->user, self->fd);
}

static KM_RESULT read_entries(km_log_file *file, int fd, bool is_growing, const km_shelf_reader *to,
                              km_error *err) {
    KM_AUTO(km_log_reader_drop)
    km_log_reader reader = {.fd = fd,
                            .is_growing = is_growing,
                            .may_read = may_read,
                            .user = &(reading){to, fd},
                            .lines_passed = file->lines_passed,
                            .is_skipping = file->is_skipping};
    for (;;) {
        km_log_entry entry;
        KM_TRY(km_log_reader_split(&reader, file->path, &entry, err));
        if (entry.bytes.len == 0)
            break;
        bool is_new = entry.line > file->lines_before_rewind;
        (is_new ? to->take : to->take_again)(to->user, &reader, file->path, &entry);
    }
    file->offset = lseek(fd, 0, SEEK_CUR) - (off_t)km_buffer_len(&reader.unread);
    file->lines_passed = reader.lines_passed;
    file->is_skipping = reader.is_skipping;
    return KM_OK;
}

KM_RESULT km_log_file_read(km_log_file *file, const km_shelf_reader *reader, km_error *err) {
    if (file->pipe >= 0) {
        file->status_read = file->status;
        if (file->is_spooled)
            lseek(file->pipe, 0, SEEK_SET);
        return read_entries(file, file->pipe, false, reader, err);
    }
    KM_AUTO(km_fd_drop) int fd = open_log(file);
    struct stat status;
    if (fd < 0 && errno != ENOENT)
        return km_fail_errno(err, "cannot open the log %s", file->path);
    if (fd < 0 || fstat(fd, &status) < 0 || !km_is_same_file(&status, &file->status))
        return km_fail(err, KM_E_NOT_FOUND, "the log %s was moved or removed before it was read", file->path);
    rewind_if_replaced(file, fd, &status);
    file->status = file->status_read = status;
    if (lseek(fd, file->offset, SEEK_SET) < 0)
        return km_fail_errno(err, "cannot read %s", file->path);
    KM_TRY(read_entries(file, fd, reader->follows, reader, err));
    if (file->head_len < sizeof file->head)
        file->head_len = read_head(fd, file->head);
    return KM_OK;
}

KM_RESULT km_log_file_spool(km_log_file *file, const char *folder, km_error *err) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, "keymoat-log-XXXXXX");
    KM_AUTO(km_fd_drop) int copy = mkostemp(path, O_CLOEXEC);
    if (copy < 0 || unlink(path) < 0)
        return km_fail_errno(err, "cannot make a file in %s", folder);
    KM_AUTO(km_free_drop) char *bytes = km_alloc(COPY_BYTES);
    for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(file->pipe, bytes, COPY_BYTES))) != 0;) {
        if (got < 0)
            return km_fail_errno(err, "cannot read %s", file->path);
        KM_TRY(km_fd_write(copy, folder, (km_slice){bytes, (size_t)got}, err));
    }
    km_fd_drop(&file->pipe);
    file->pipe = km_fd_take(&copy);
    file->is_spooled = true;
    return fstat(file->pipe, &file->status) == 0 ? KM_OK : km_fail_errno(err, "cannot read %s", file->path);
}

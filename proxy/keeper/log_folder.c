#include "proxy/keeper/log_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/report/log_names.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "rules/amount.h"

enum { DAY_LEN = sizeof "2026-12-25" - 1, SPARED_DAYS = 2, READ_BYTES = 1 << 20 };

/* A quote inside a string is escaped, so logged text can't imitate it. */
static const km_slice alert_kind = KM_SLICE_INIT(",\"kind\":\"alert\"");

typedef struct {
    int folder;
    struct dirent **files;
    size_t file_count;
    uint64_t bytes; /* 0 if it is marked to be kept */
} day;

typedef enum { MAY_GO, HAS_ALERT, MUST_STAY } standing;

static int is_log(const struct dirent *entry) {
    return km_log_name_is_of_day(entry->d_name);
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static char *mark_of(const day *self) {
    return km_format("%.*s.keep", DAY_LEN, self->files[0]->d_name);
}

/* The day of the first of these files. */
static day day_of(int folder, struct dirent **files, size_t count) {
    day self = {.folder = folder, .files = files};
    while (self.file_count < count &&
           strncmp(files[self.file_count]->d_name, files[0]->d_name, DAY_LEN) == 0) {
        struct stat status;
        if (fstatat(folder, files[self.file_count++]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            self.bytes += (uint64_t)status.st_size;
    }
    KM_AUTO(km_free_drop) char *mark = mark_of(&self);
    if (faccessat(folder, mark, F_OK, 0) == 0)
        self.bytes = 0;
    return self;
}

static standing look_for_alert(int fd) {
    KM_AUTO(km_buffer_drop) km_buffer window = {0};
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, km_buffer_reserve(&window, READ_BYTES), READ_BYTES));
        if (got <= 0)
            return got == 0 ? MAY_GO : MUST_STAY;
        km_buffer_commit(&window, (size_t)got);
        if (km_slice_contains(km_buffer_slice(&window), alert_kind))
            return HAS_ALERT;
        km_buffer_consume(&window, km_buffer_len(&window) - KM_MIN(km_buffer_len(&window), alert_kind.len));
    }
}

/* Each writer holds a shared lock. In any doubt the day stays. */
static standing standing_of(const day *self) {
    standing found = MAY_GO;
    for (size_t i = 0; i < self->file_count && found == MAY_GO; i++) {
        KM_AUTO(km_fd_drop)
        int fd = openat(self->folder, self->files[i]->d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        found = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? look_for_alert(fd) : MUST_STAY;
    }
    return found;
}

/* Without the mark, the day is only read again next time. */
static void mark(const day *self) {
    KM_AUTO(km_free_drop) char *name = mark_of(self);
    int fd = openat(self->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    km_fd_drop(&fd);
}

static bool remove_files(const day *self, const char *path) {
    for (size_t i = 0; i < self->file_count; i++)
        if (unlinkat(self->folder, self->files[i]->d_name, 0) < 0 && errno != ENOENT) {
            km_say("cannot remove the old log %s/%s: %s", path, self->files[i]->d_name, strerror(errno));
            return false;
        }
    return true;
}

static void prune_days(const day *days, size_t count, const char *path, uint64_t keep_bytes) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += days[i].bytes;
    size_t removed = 0;
    const char *latest = NULL;
    for (const day *each = days; each + SPARED_DAYS < days + count && total > keep_bytes; each++) {
        standing found = each->bytes > 0 ? standing_of(each) : MUST_STAY;
        if (found == HAS_ALERT)
            mark(each);
        if (found == MAY_GO && remove_files(each, path)) {
            removed++;
            latest = each->files[0]->d_name;
        }
        total -= each->bytes; /* a younger day never goes in place of one that stays */
    }
    if (removed > 0)
        km_say("removed the logs of %zu day%s without alerts, up to %.*s, to keep %s within %s (audit.keep)",
               removed, removed == 1 ? "" : "s", DAY_LEN, latest, path,
               km_amount_format(KM_AMOUNT_SIZE, keep_bytes).text);
}

void km_log_folder_prune(const char *folder, uint64_t keep_bytes) {
    KM_AUTO(km_fd_drop) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct dirent **files = NULL;
    int found = fd >= 0 ? scandirat(fd, ".", &files, is_log, by_name) : -1;
    if (found < 0) {
        km_say("cannot look for old logs in %s: %s", folder, strerror(errno));
        return;
    }
    size_t file_count = (size_t)found, day_count = 0;
    KM_AUTO(km_free_drop) day *days = km_resize(NULL, file_count + 1, sizeof *days);
    for (size_t taken = 0; taken < file_count; taken += days[day_count++].file_count)
        days[day_count] = day_of(fd, files + taken, file_count - taken);
    prune_days(days, day_count, folder, keep_bytes);
    for (size_t i = 0; i < file_count; i++)
        free(files[i]);
    free(files);
}

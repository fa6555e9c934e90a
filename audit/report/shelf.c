#include "audit/report/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/progress.h"
#include "audit/report/log_file.h"
#include "audit/report/log_names.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum { MAX_MOVES = 3 };

typedef struct {
    char *folder;  /* ends with a slash, or is empty */
    char *name;    /* of a file in it, or NULL for all its logs */
    bool is_alone; /* what was rotated from it before the first scan is not wanted */
    bool was_listed, has_failed;
} place;

struct km_shelf {
    place *places;
    km_log_file *files;
    size_t place_count, file_count;
    bool was_scanned, has_failures;
};

km_shelf *km_shelf_new(void) {
    return KM_NEW(km_shelf);
}

void km_shelf_drop(km_shelf **variable) {
    km_shelf *shelf = *variable;
    if (shelf == NULL)
        return;
    for (size_t i = 0; i < shelf->place_count; i++) {
        free(shelf->places[i].folder);
        free(shelf->places[i].name);
    }
    for (size_t i = 0; i < shelf->file_count; i++) {
        free(shelf->files[i].path);
        km_fd_drop(&shelf->files[i].pipe);
    }
    free(shelf->places);
    free(shelf->files);
    free(shelf);
}

static km_log_file *add_file(km_shelf *shelf, const char *path, const struct stat *status, int pipe) {
    shelf->files = km_resize(shelf->files, shelf->file_count + 1, sizeof *shelf->files);
    km_log_file *file = &shelf->files[shelf->file_count++];
    *file = (km_log_file){.path = km_strdup(path), .pipe = pipe, .status = *status, .is_present = true};
    km_log_file_date(file);
    return file;
}

static KM_RESULT add_pipe(km_shelf *shelf, const char *path, int fd, km_error *err) {
    if (fd < 0)
        return km_fail_errno(err, "cannot open the log %s", path);
    add_file(shelf, path, &(struct stat){.st_ino = 1}, fd);
    return KM_OK;
}

KM_RESULT km_shelf_add(km_shelf *shelf, km_place_kind kind, const char *path, km_error *err) {
    if (strcmp(path, "-") == 0)
        return add_pipe(shelf, "(standard input)", fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), err);
    struct stat status = {.st_mode = S_IFDIR};
    if (stat(path, &status) < 0 && (kind != KM_PLACE_FOLDER || errno != ENOENT))
        return km_fail_errno(err, "cannot open the log %s", path);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return add_pipe(shelf, path, open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), err);
    shelf->places = km_resize(shelf->places, shelf->place_count + 1, sizeof *shelf->places);
    const char *name = basename(path);
    shelf->places[shelf->place_count++] =
        S_ISDIR(status.st_mode) ? (place){.folder = km_format("%s%s", path, name[0] != '\0' ? "/" : "")}
                                : (place){.folder = km_slice_dup((km_slice){path, (size_t)(name - path)}),
                                          .name = km_strdup(name),
                                          .is_alone = kind == KM_PLACE_GIVEN};
    return KM_OK;
}

static void note_file(km_shelf *shelf, const char *folder, km_slice name, bool is_only_beside) {
    KM_AUTO(km_free_drop) char *path = km_format("%s%.*s", folder, KM_SLICE_ARGS(name));
    struct stat status;
    if (stat(path, &status) < 0) {
        if (errno != ENOENT && !is_only_beside && !shelf->has_failures) {
            km_say("cannot open the log %s: %s", path, strerror(errno));
            shelf->has_failures = true;
        }
        return;
    }
    if (!S_ISREG(status.st_mode))
        return;
    for (km_log_file *file = shelf->files; file < shelf->files + shelf->file_count; file++)
        if (file->pipe < 0 && km_is_same_file(&file->status, &status)) {
            free(file->path);
            file->path = km_strdup(path);
            file->status = status;
            file->is_present = true;
            file->is_ignored = file->is_ignored && is_only_beside;
            return;
        }
    add_file(shelf, path, &status, -1)->is_ignored = is_only_beside && !shelf->was_scanned;
}

static void note_name(km_shelf *shelf, const place *at, const char *name) {
    const char *stem = at->name != NULL ? at->name : ".jsonl";
    const char *found = strstr(name, stem);
    const char *suffix = found == name || (found != NULL && at->name == NULL) ? found + strlen(stem) : NULL;
    bool is_rotated_here = at->name == NULL && km_log_name_stem(name) > 0;
    if (is_rotated_here)
        note_file(shelf, at->folder, (km_slice){name, km_log_name_stem(name)}, false);
    if (is_rotated_here || (suffix != NULL && (suffix[0] == '\0' || km_log_name_is_suffix(suffix))))
        note_file(shelf, at->folder, km_slice_of(name), at->is_alone && strcmp(name, stem) != 0);
    else if (suffix != NULL && !at->is_alone && !at->was_listed && (suffix[0] == '.' || suffix[0] == '-'))
        km_say("%s%s is left out; if it is a compressed log, unpack it into 'keymoat log -'", at->folder,
               name);
}

static void scan_place(km_shelf *shelf, place *at) {
    if (at->name != NULL)
        note_file(shelf, at->folder, km_slice_of(at->name), false);
    DIR *folder = opendir(at->folder[0] != '\0' ? at->folder : ".");
    if (folder == NULL) {
        if (errno != ENOENT && !at->is_alone && !at->has_failed) {
            km_say("cannot list the logs in %s: %s", at->folder, strerror(errno));
            shelf->has_failures = at->has_failed = true;
        }
        return;
    }
    for (const struct dirent *each = NULL; (each = readdir(folder)) != NULL;)
        note_name(shelf, at, each->d_name);
    closedir(folder);
    at->was_listed = true;
}

static int by_name(const void *first, const void *second) {
    const km_log_file *a = first, *b = second;
    return km_log_name_compare(a->path, b->path);
}

static int oldest_first(const void *first, const void *second) {
    const km_log_file *a = first, *b = second;
    return a->first_ms == b->first_ms ? by_name(a, b) : a->first_ms < b->first_ms ? -1 : 1;
}

/* By their first records, but a series keeps the order of its names: a batch can reach a new file late, and a
 * server can move on to a day's file that another run began long before. */
static void put_in_order(km_log_file *files, size_t count) {
    qsort(files, count, sizeof *files, by_name);
    for (size_t i = count - 1; i > 0; i--)
        if (km_log_names_are_one_series(files[i - 1].path, files[i].path))
            files[i - 1].first_ms = KM_MIN(files[i - 1].first_ms, files[i].first_ms);
    qsort(files, count, sizeof *files, oldest_first);
}

void km_shelf_scan(km_shelf *shelf) {
    size_t known = shelf->was_scanned ? shelf->file_count : 0;
    for (size_t i = 0; i < shelf->file_count; i++)
        shelf->files[i].is_present = shelf->files[i].pipe >= 0;
    /* A listing can miss a file that is rotated meanwhile, and there may be no later scan. */
    for (int passes = shelf->was_scanned ? 1 : 2; passes > 0; passes--)
        for (size_t i = 0; i < shelf->place_count; i++)
            scan_place(shelf, &shelf->places[i]);
    if (shelf->file_count > known)
        put_in_order(shelf->files + known, shelf->file_count - known);
    shelf->was_scanned = true;
}

/* A file that has been rotated since the scan is sought under its new name. */
static void read_file(km_shelf *shelf, size_t index, const km_shelf_reader *reader) {
    km_error err = {0};
    km_status status = km_log_file_read(&shelf->files[index], reader, &err);
    for (int moves = 0; status.code == KM_E_NOT_FOUND && moves < MAX_MOVES; moves++) {
        km_shelf_scan(shelf);
        status = km_log_file_read(&shelf->files[index], reader, &err);
    }
    if (!km_failed(status) || (status.code == KM_E_NOT_FOUND && reader->follows))
        return;
    km_progress_hide();
    km_say("%s", err.reason);
    shelf->has_failures = shelf->files[index].has_failed = true;
}

void km_shelf_read(km_shelf *shelf, const km_shelf_reader *reader) {
    for (size_t i = 0; i < shelf->file_count; i++) {
        const km_log_file *file = &shelf->files[i];
        if ((file->is_present || !reader->follows) && !file->is_ignored && !file->has_failed &&
            km_log_file_has_changed(file))
            read_file(shelf, i, reader);
    }
}

KM_RESULT km_shelf_spool(km_shelf *shelf, const char *folder, km_error *err) {
    for (size_t i = 0; i < shelf->file_count; i++)
        if (shelf->files[i].pipe >= 0)
            KM_TRY(km_log_file_spool(&shelf->files[i], folder, err));
    return KM_OK;
}

void km_shelf_rewind(km_shelf *shelf) {
    for (size_t i = 0; i < shelf->file_count; i++)
        km_log_file_rewind(&shelf->files[i]);
}

km_shelf_facts km_shelf_describe(const km_shelf *shelf) {
    km_shelf_facts facts = {.can_grow = shelf->place_count > 0, .has_failures = shelf->has_failures};
    for (size_t i = 0; i < shelf->file_count; i++) {
        const km_log_file *file = &shelf->files[i];
        if (file->is_ignored || file->has_failed)
            continue;
        facts.files++;
        facts.bytes += (uint64_t)file->status.st_size;
        facts.has_pipe = facts.has_pipe || (file->pipe >= 0 && !file->is_spooled);
    }
    return facts;
}

#include "sandbox/caps/deleted.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/setting.h"

static void add_if_deleted(km_tally *tally, const struct stat *file) {
    if (!S_ISREG(file->st_mode) || file->st_nlink > 0 || !km_tally_knows(tally, file->st_dev, KM_ANY_INODE))
        return;
    km_tally_learn(tally, KM_ANY_DEVICE, file->st_ino); /* on Btrfs, `maps` gives another device than stat */
    if (km_tally_learn(tally, file->st_dev, file->st_ino))
        km_tally_add(tally, file);
}

/* A descriptor that was sent, and not yet received, is in no table. gVisor's gofer sends one for each file
 * that is opened, while those that the command sends never leave the table of gVisor's kernel. */
static bool hides_descriptors_in_flight(const km_tally *tally, int task, const char *socket) {
    if (tally->holders->is_gvisor)
        return false;
    KM_AUTO(km_free_drop) char *name = km_format("fdinfo/%s", socket);
    return km_setting_number(task, name, "scm_fds:", 0) > 0;
}

/* The table of a task that has exited is closed to an ordinary user, like that of an undumpable one. */
static bool has_exited(int task) {
    return km_setting_number(task, "statm", NULL, 0) == 0;
}

static void add_descriptors(km_tally *tally, int task) {
    KM_AUTO(km_listing_drop) DIR *table = km_listing_open(task, "fd");
    bool is_hidden = table == NULL;
    for (const char *number; table != NULL && (number = km_listing_next(table)) != NULL;) {
        struct stat file;
        if (fstatat(dirfd(table), number, &file, 0) < 0)
            is_hidden |= errno == EACCES;
        else if (S_ISSOCK(file.st_mode))
            is_hidden |= hides_descriptors_in_flight(tally, task, number);
        else
            add_if_deleted(tally, &file);
    }
    tally->census.is_partial |= is_hidden && !has_exited(task);
}

/* Compares no further than a newline, which `maps` escapes. */
static bool may_be_writable(const km_tally *tally, km_slice path) {
    for (size_t i = 0; i < tally->writables->count; i++) {
        km_slice folder = km_slice_of(tally->writables->items[i].path);
        if (km_slice_starts(path, km_slice_cut(&folder, '\n')))
            return true;
    }
    return false;
}

/* Only root may look at a file through its mapping. */
static void add_mapping(km_tally *tally, int process, km_slice line) {
    km_slice range = km_slice_word(&line);
    for (int skipped = 0; skipped < 3; skipped++)
        km_slice_word(&line);
    uint64_t inode = 0;
    if (!km_slice_ends(line, KM_SLICE(" (deleted)")) ||
        !km_slice_number(km_slice_word(&line), UINT64_MAX, &inode) ||
        !may_be_writable(tally, km_slice_trim(line)) || km_tally_knows(tally, KM_ANY_DEVICE, inode))
        return;
    KM_AUTO(km_free_drop) char *name = km_format("map_files/%.*s", KM_SLICE_ARGS(range));
    struct stat file;
    if (fstatat(process, name, &file, 0) == 0)
        add_if_deleted(tally, &file);
    else
        tally->census.is_partial = true;
}

/* False if the task has no memory, as a leader that has exited before its threads. */
static bool add_mappings(km_tally *tally, int process, int task) {
    struct stat program;
    if (fstatat(task, "exe", &program, 0) == 0)
        add_if_deleted(tally, &program);
    KM_AUTO(km_buffer_drop) km_buffer maps = km_setting_text(task, "maps");
    for (km_slice rest = km_buffer_slice(&maps); rest.len > 0;)
        add_mapping(tally, process, km_slice_cut(&rest, '\n'));
    tally->census.is_partial |= km_buffer_len(&maps) == 0 && !has_exited(task);
    return km_buffer_len(&maps) > 0;
}

/* Threads share their memory, but each may have its own descriptors. */
static void add_process(km_tally *tally, int processes, const char *id) {
    KM_AUTO(km_fd_drop) int process = openat(processes, id, O_PATH | O_CLOEXEC);
    KM_AUTO(km_listing_drop) DIR *tasks = km_listing_open(process, "task");
    bool has_mappings = false;
    for (const char *name; (name = km_listing_next(tasks)) != NULL;) {
        KM_AUTO(km_fd_drop) int task = openat(dirfd(tasks), name, O_PATH | O_CLOEXEC);
        add_descriptors(tally, task);
        has_mappings = has_mappings || add_mappings(tally, process, task);
    }
}

/* keymoat's own standard streams, such as a here-document, are not the sandbox's files. Nor has init any. */
void km_deleted_add(km_tally *tally) {
    int processes = tally->holders->processes;
    struct stat stream;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0)
            km_tally_learn(tally, stream.st_dev, stream.st_ino);
    KM_AUTO(km_listing_drop) DIR *all = km_listing_open(processes, ".");
    tally->census.is_partial |= all == NULL;
    uint64_t pid = 0;
    for (const char *name; (name = km_listing_next(all)) != NULL;)
        if (km_slice_number(km_slice_of(name), INT32_MAX, &pid) && pid != 1)
            add_process(tally, processes, name);
}

#include "sandbox/caps/census.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "sandbox/caps/deleted.h"

enum { MAX_DEPTH = 128 };

/* The mask of an access list shows in the group's bits. */
static bool sandbox_may_change(const struct stat *file, uid_t writer) {
    return file->st_uid == writer || (file->st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

static bool is_gone(int failure) {
    return failure == ENOENT || failure == ENOTDIR || failure == ELOOP;
}

static void add_file(km_tally *tally, const struct stat *file, uid_t writer) {
    bool has_one_name = file->st_nlink == 1 || S_ISDIR(file->st_mode);
    if (sandbox_may_change(file, writer) &&
        (has_one_name || km_tally_learn(tally, file->st_dev, file->st_ino)))
        km_tally_add(tally, file);
}

static bool is_closed(int parent, const char *name) {
    return faccessat(parent, name, X_OK, AT_EACCESS) < 0 && errno == EACCES;
}

/* Another user's folder that this one can't enter is closed to the sandbox too. */
static void note_failure(km_tally *tally, int parent, const char *name, const struct stat *folder,
                         uid_t writer) {
    if (errno == EACCES ? folder->st_uid == writer || !is_closed(parent, name) : !is_gone(errno))
        tally->census.is_partial = true;
}

typedef struct {
    DIR *listing;
    struct stat status;
} level;

static bool enter(km_tally *tally, int parent, const char *name, const struct stat *folder, uid_t writer,
                  level *out) {
    km_tally_learn(tally, folder->st_dev, KM_ANY_INODE);
    *out = (level){km_listing_open(parent, name), *folder};
    if (out->listing == NULL)
        note_failure(tally, parent, name, folder, writer);
    return out->listing != NULL;
}

static void walk(km_tally *tally, const km_writable *top, const struct stat *status) {
    level levels[MAX_DEPTH];
    size_t depth = enter(tally, top->fd, ".", status, top->writer, &levels[0]);
    while (depth > 0) {
        level *here = &levels[depth - 1];
        const char *name = km_listing_next(here->listing);
        struct stat entry;
        if (name == NULL) {
            km_listing_drop(&levels[--depth].listing);
        } else if (fstatat(dirfd(here->listing), name, &entry, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0) {
            note_failure(tally, dirfd(here->listing), ".", &here->status, top->writer);
        } else if (!km_tally_knows(tally, entry.st_dev, entry.st_ino)) {
            add_file(tally, &entry, top->writer);
            if (S_ISDIR(entry.st_mode) && depth == MAX_DEPTH)
                tally->census.is_partial = true;
            else if (S_ISDIR(entry.st_mode))
                depth += enter(tally, dirfd(here->listing), name, &entry, top->writer, &levels[depth]);
        }
    }
}

km_census km_census_take(const km_writables *writables, const km_holders *holders) {
    KM_AUTO(km_tally_drop) km_tally tally = {.writables = writables, .holders = holders};
    const km_writable *end = writables->items + writables->count;
    struct stat status;
    for (const km_writable *each = writables->items; each < end; each++) /* one may lie within another */
        if (fstat(each->fd, &status) == 0 && km_tally_learn(&tally, status.st_dev, status.st_ino))
            km_tally_add(&tally, &status);
    for (const km_writable *each = writables->items; each < end; each++)
        if (fstat(each->fd, &status) < 0)
            tally.census.is_partial = true;
        else if (S_ISDIR(status.st_mode))
            walk(&tally, each, &status);
    if (holders != NULL)
        km_deleted_add(&tally);
    return tally.census;
}

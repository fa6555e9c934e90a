#include "sandbox/caps/tally.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

typedef struct {
    uint64_t device, inode;
} file_id;

static int compare_ids(const void *a, const void *b) {
    return memcmp(a, b, sizeof(file_id));
}

bool km_tally_knows(const km_tally *tally, dev_t device, ino_t inode) {
    return tfind(&(file_id){device, inode}, &tally->seen, compare_ids) != NULL;
}

bool km_tally_learn(km_tally *tally, dev_t device, ino_t inode) {
    if (km_tally_knows(tally, device, inode))
        return false;
    file_id *id = KM_NEW(file_id);
    *id = (file_id){device, inode};
    km_must(tsearch(id, &tally->seen, compare_ids));
    return true;
}

void km_tally_add(km_tally *tally, const struct stat *file) {
    tally->census.bytes += KM_MAX((uint64_t)file->st_blocks * S_BLKSIZE, (uint64_t)KM_ENTRY_BYTES);
}

void km_tally_drop(km_tally *tally) {
    tdestroy(tally->seen, free);
}

DIR *km_listing_open(int folder, const char *name) {
    int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? NULL : km_must(fdopendir(fd));
}

const char *km_listing_next(DIR *listing) {
    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

void km_listing_drop(DIR **listing) {
    if (*listing != NULL)
        closedir(*listing);
}

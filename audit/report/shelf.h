/* The log files that some paths stand for, oldest first, and how far each has been read. A file is known by
 * its inode, so it is read once and whole however it is renamed meanwhile. */
#pragma once

#include "audit/reader.h"
#include "base/strings.h"

typedef enum {
    KM_PLACE_GIVEN,  /* a file, a folder's logs, or "-" for standard input */
    KM_PLACE_FAMILY, /* a file and those rotated from it */
    KM_PLACE_FOLDER, /* a folder's logs, if it exists */
} km_place_kind;

/* The entry has only been split off. */
typedef void km_entry_taker(void *user, km_log_reader *reader, const char *path, km_log_entry *entry);

/* Whoever reads the shelf. */
typedef struct {
    km_entry_taker *take;
    km_entry_taker *take_again; /* in its place, for the whole lines that were read before a rewind */
    /* Asked before each read of `fd`, which may be a pipe with nothing in it yet. False ends the reading. */
    bool (*may_read)(void *user, int fd);
    void *user;
    bool follows; /* an unfinished last line is left for the next time */
} km_shelf_reader;

typedef struct km_shelf km_shelf;

km_shelf *km_shelf_new(void);
void km_shelf_drop(km_shelf **variable);

KM_RESULT km_shelf_add(km_shelf *shelf, km_place_kind kind, const char *path, km_error *err);
/* Looks for new and renamed files. */
void km_shelf_scan(km_shelf *shelf);

/* Reads what has not been read yet; a file that was truncated or replaced, from its start. One that can't be
 * read is named on standard error, and the others still are. */
void km_shelf_read(km_shelf *shelf, const km_shelf_reader *reader);
/* Copies each pipe to a nameless file in `folder`, so that it can be read twice. */
KM_RESULT km_shelf_spool(km_shelf *shelf, const char *folder, km_error *err);
void km_shelf_rewind(km_shelf *shelf);

typedef struct {
    uint64_t files, bytes;
    bool has_pipe;     /* whose bytes are not counted */
    bool can_grow;     /* not all of it is pipes */
    bool has_failures; /* to read a file */
} km_shelf_facts;

km_shelf_facts km_shelf_describe(const km_shelf *shelf);

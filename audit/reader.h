/* Reads a log file a record at a time, in bounded memory, and carries on past whatever is not a record. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/status.h"

typedef enum {
    KM_ENTRY_END,
    KM_ENTRY_OBJECT, /* a JSON object, whose fields are not yet checked */
    KM_ENTRY_TORN,   /* the beginning of a record, as an interrupted write leaves it */
    KM_ENTRY_DAMAGED,
    KM_ENTRY_TOO_LONG,
} km_entry_kind;

/* Borrowed until the reader's next call. */
typedef struct {
    km_entry_kind kind;
    uint64_t line;
    km_slice bytes;
    json_t *object; /* its numbers are all reals, since jansson's integers can't hold every count */
} km_log_entry;

/* Set `fd`, which stays the caller's, and zero the rest. */
typedef struct {
    int fd;
    bool is_growing; /* an unfinished last line is then left in `unread`: its writer may be in mid-write */
    bool (*may_read)(void *user); /* optional, and asked before each read; false ends the input */
    void *user;
    km_buffer unread;
    uint64_t lines_passed;
    bool is_at_end, is_skipping;
    json_t *object;
} km_log_reader;

/* A line holds more than one entry if a process appended behind another's torn write. `what` is for errors.
 */
KM_RESULT km_log_reader_next(km_log_reader *reader, const char *what, km_log_entry *out, km_error *err);
/* The same in two steps, for whoever can spare some entries the parser. After the first an entry has only its
 * line and bytes, which are empty at the end. */
KM_RESULT km_log_reader_split(km_log_reader *reader, const char *what, km_log_entry *out, km_error *err);
void km_log_reader_parse(km_log_reader *reader, km_log_entry *entry);
void km_log_reader_drop(km_log_reader *reader);

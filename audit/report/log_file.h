/* One log file on a shelf, and the place in it where reading goes on. */
#pragma once

#include <sys/stat.h>

#include "audit/report/shelf.h"

enum { KM_LOG_HEAD_BYTES = 96 };

typedef struct {
    char *path;
    int pipe;           /* what is read in place of `path`, or -1 */
    struct stat status; /* at the last scan */
    uint64_t first_ms;  /* what it is sorted by: the time of its first record, or UINT64_MAX */
    bool is_present;    /* at the last scan */
    bool is_ignored;    /* it lies beside a file that was named */
    bool is_spooled, has_failed;

    struct stat status_read; /* at the last read */
    off_t offset;
    uint64_t lines_passed, lines_before_rewind;
    bool is_skipping;
    char head[KM_LOG_HEAD_BYTES]; /* its first bytes, which hold a time and a run's id */
    size_t head_len;
} km_log_file;

/* Sets `first_ms`. */
void km_log_file_date(km_log_file *file);
bool km_log_file_has_changed(const km_log_file *file);
/* Fails with KM_E_NOT_FOUND if its path has come to mean another file, or none. */
KM_RESULT km_log_file_read(km_log_file *file, const km_shelf_reader *reader, km_error *err);
KM_RESULT km_log_file_spool(km_log_file *file, const char *folder, km_error *err);
void km_log_file_rewind(km_log_file *file);

/* Reads a file that holds keys, and tells whether it has changed since. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

#define KM_KEY_FILE_MAX_BYTES KM_MIB(4)

/* Stamps that stand for no state of a file. */
enum {
    KM_STAMP_UNSURE = 1, /* read it again next time */
    KM_STAMP_FINAL = 2,  /* it can be read only once, as a pipe can */
};

typedef enum { KM_FILE_MISSING, KM_FILE_SAME, KM_FILE_READY, KM_FILE_SLOW } km_key_file_state;

/* SLOW is a pipe, or a file that has changed so lately that its writer may not have finished. `stamp` is that
 * of the last reading, or 0. */
km_key_file_state km_key_file_look(const char *path, uint64_t stamp);
/* Waits a moment for the file to stop changing. */
void km_key_file_let_settle(const char *path);
/* Only a pipe can keep it waiting. `stamp` may be NULL. */
KM_RESULT km_key_file_read(const char *path, uint64_t timeout_ms, km_buffer *out, uint64_t *stamp,
                           km_error *err);

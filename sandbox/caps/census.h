/* One count of the space that a sandbox's writable folders take. It may take long, and must not trust them.
 */
#pragma once

#include "sandbox/files/view.h"

/* What a file costs at the least, so that a flood of empty ones counts. */
enum { KM_ENTRY_BYTES = 4096 };

typedef struct {
    const char *path; /* borrowed from the view */
    int fd;           /* O_PATH */
    uid_t writer;     /* the owner of what the sandbox makes there */
} km_writable;

typedef struct {
    km_writable *items;
    size_t count;
} km_writables;

typedef struct {
    uint64_t bytes;
    bool is_partial; /* the sandbox may hold space where the count could not look */
} km_census;

/* Those who can keep a deleted file in use. */
typedef struct {
    int processes; /* the sandbox's /proc */
    bool is_gvisor;
} km_holders;

/* `holders` is NULL when no process is there. */
km_census km_census_take(const km_writables *writables, const km_holders *holders);

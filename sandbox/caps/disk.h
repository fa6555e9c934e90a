/* How much a sandbox has added to the host's folders that it can write, where no quota can be set.
 *
 * A census is exact but slow. The file systems' own figures are quick but include everybody's writes, so they
 * only say when a census is urgent, and stand in for what a census could not see. */
#pragma once

#include "sandbox/caps/freezer.h"
#include "sandbox/caps/growth.h"
#include "sandbox/duty.h"
#include "sandbox/sandbox.h"

/* Sums over the file systems that hold the folders. */
typedef struct {
    uint64_t used, available;
} km_fullness;

typedef struct {
    km_growth growth;
    bool is_over;

    uint64_t limit;
    km_writables writables;
    km_holders holders;
    km_freezer *freezer;
    km_fullness at_start, latest;
    uint64_t risen; /* by how much they have filled since the last census began */
    km_deadline next_look, next_census, next_urgent_census;

    struct {
        int errand, result; /* -1 unless one is under way */
        km_deadline start;
        uint64_t used;
        bool is_urgent, holds_freeze;
    } census;
} km_disk;

/* Takes the first census. `limit` is UINT64_MAX to measure only. Sets `*out` even on failure. */
KM_RESULT km_disk_open(const km_sandbox *sandbox, uint64_t limit, km_freezer *freezer, km_disk **out,
                       km_error *err);
KM_RESULT km_disk_attend(km_disk *disk, const km_sandbox *sandbox, km_error *err);
/* As for a duty, with one entry. */
void km_disk_watch(const km_disk *disk, km_wait *wait);
void km_disk_advance(km_disk *disk, const struct pollfd *polled);
/* By the latest census. `is_over` may wait for a second, or be set by a file system that is nearly full. */
bool km_disk_is_charged_too_much(const km_disk *disk);
/* Takes the last census, once no process is left. */
void km_disk_conclude(km_disk *disk);
/* Also for NULL. */
void km_disk_close(km_disk *disk);

/* The duty that measures a running sandbox, tells of each cap that it hits, and ends it when one says so. */
#pragma once

#include "sandbox/caps/allowance.h"
#include "sandbox/caps/controllers.h"
#include "sandbox/caps/disk.h"
#include "sandbox/supervisor.h"

/* Hits that the sandbox outlives. It can cause them at will, so they are told in batches. */
typedef struct {
    uint64_t told;
    km_deadline quiet_until;
} km_hits;

typedef struct {
    /* Set by the owner. */
    const km_cage *cage;
    const km_allowance *allowance;
    km_disk *disk; /* NULL unless it is capped or watched */
    km_deadline wall;

    km_duty duty;
    km_supervisor *supervisor;
    km_reading reading;
    int own_files; /* the sandbox's tmpfs if it is measured, or -1 */
    uint64_t own_bytes, times_full;
    bool is_full, has_swept, has_ended_run;
    km_hits oom_kills, refused_forks, full_disks;
    km_deadline next_sample, next_report;
} km_warden;

KM_RESULT km_warden_attend(km_warden *warden, km_supervisor *supervisor, km_error *err);
/* Returns the last `usage`. */
json_t *km_warden_conclude(km_warden *warden);

/* The state of the whole server, gathered from each worker in turn. */
#pragma once

#include "proxy/fleet.h"

/* All zeroes is one that has seen no worker. */
typedef struct {
    km_meters meters;
    size_t workers;
    bool is_draining;
    uint64_t log_failures;
    km_reloads reloads;
    char policy_hash[sizeof((km_policy){0}).hash];
} km_survey;

/* On that worker's thread. The counters are left out unless they are wanted. */
void km_survey_visit(km_survey *survey, const km_worker *worker, bool wants_meters);
void km_survey_drop(km_survey *survey);

/* exposition.c: Prometheus's text format, version 0.0.4. */
void km_survey_expose(const km_survey *survey, km_buffer *out);

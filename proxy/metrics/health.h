/* Is the server fit to be given work? */
#pragma once

#include "proxy/metrics/survey.h"

/* All zeroes is a server whose log has never failed. */
typedef struct {
    uint64_t outlived_failures; /* of the log: it has been written since that many */
} km_health;

/* On worker 0. It may write a record, to see whether the log takes it. */
KM_RESULT km_health_check(km_health *health, const km_survey *survey, km_worker *worker, km_error *err);

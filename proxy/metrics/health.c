#include "proxy/metrics/health.h"

#include "proxy/house.h"
#include "proxy/record.h"

/* An unhealthy server is sent no traffic, so it would never learn from a run that the log has recovered. */
KM_RESULT km_health_check(km_health *health, const km_survey *survey, km_worker *worker, km_error *err) {
    if (survey->is_draining)
        return km_fail(err, KM_E_CONTROL, "the server is draining");
    if (survey->log_failures == health->outlived_failures)
        return KM_OK;
    km_run *house = km_house_run(worker->fleet);
    km_run_record(house, "health");
    km_record_number(house->chain, "failures", survey->log_failures - health->outlived_failures);
    if (!km_run_commit_now(house)) {
        *err = worker->journal.failure;
        return (km_status){err->code};
    }
    health->outlived_failures = survey->log_failures;
    return KM_OK;
}

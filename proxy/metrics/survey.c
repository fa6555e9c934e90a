#include "proxy/metrics/survey.h"

#include "proxy/house.h"
#include "proxy/monitor/restraint.h"

static km_levels *add_holdings(km_survey *survey, const km_run *run) {
    km_levels *levels = &km_meters_of(&survey->meters, run->meters->task)->levels;
    levels->client_sockets += run->share.client_sockets;
    levels->upstream_sockets += run->share.sockets - run->share.client_sockets;
    levels->memory += run->share.bytes;
    return levels;
}

static void add_run(km_survey *survey, const km_run *run) {
    km_levels *levels = add_holdings(survey, run);
    levels->runs[run->kind] += !run->has_ended;
    levels->frozen += km_restraint_is_frozen(run->restraint);
    levels->pending += run->pending_approvals;
}

void km_survey_visit(km_survey *survey, const km_worker *worker, bool wants_meters) {
    survey->workers++;
    survey->is_draining |= worker->is_draining;
    survey->log_failures += worker->journal.failures;
    if (!wants_meters)
        return;
    km_meters_add(&survey->meters, &worker->meters);
    for (const km_run *run = worker->runs; run != NULL; run = run->next)
        add_run(survey, run);
    if (worker->index > 0)
        return;
    add_holdings(survey, km_house_run(worker->fleet));
    survey->reloads = worker->fleet->reloads;
    memcpy(survey->policy_hash, worker->edition->policy->hash, sizeof survey->policy_hash);
}

void km_survey_drop(km_survey *survey) {
    km_meters_drop(&survey->meters);
    *survey = (km_survey){0};
}

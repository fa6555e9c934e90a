#include "proxy/allowance.h"

#include "base/memory.h"
#include "proxy/monitor/signals.h"
#include "proxy/record.h"

static KM_RESULT check(km_run *run, km_cap cap, km_spending *spent, uint64_t more, km_error *err) {
    uint64_t limit = run->caps.values[cap];
    if (!run->caps.is_named[cap] || (!spent->has_reached_cap && spent->amount + more <= limit))
        return KM_OK;
    km_error_set(err, KM_E_CAP_REACHED, "the run reached its %s cap of %s", km_cap_name(cap),
                 km_cap_format(cap, limit).text);
    if (!spent->has_reached_cap) {
        km_run_record_cap(run, km_cap_name(cap), limit, "refuse", err->reason);
        KM_AUTO(km_free_drop)
        char *notice = km_format("%s, so further requests are refused; to raise it, use --cap %s=VALUE",
                                 err->reason, km_cap_name(cap));
        run->events->on_notice(run->owner, notice);
    }
    spent->has_reached_cap = true;
    return (km_status){KM_E_CAP_REACHED};
}

KM_RESULT km_allowance_spend_upload(const km_client *client, const km_host *host, uint64_t bytes,
                                    km_error *err) {
    km_run *run = client->run;
    if (bytes == 0)
        return KM_OK;
    KM_TRY(check(run, KM_CAP_UPLOAD, &run->spent->upload, bytes, err));
    run->spent->upload.amount += bytes;
    km_signals_count(run->signals, KM_SIGNAL_UPLOAD, bytes, host->text, &client->process);
    return KM_OK;
}

KM_RESULT km_allowance_spend_request(const km_client *client, const km_host *host, uint64_t bytes,
                                     km_error *err) {
    km_run *run = client->run;
    KM_TRY(check(run, KM_CAP_REQUESTS, &run->spent->requests, 1, err));
    KM_TRY(km_allowance_spend_upload(client, host, bytes, err));
    run->spent->requests.amount++;
    return KM_OK;
}

KM_RESULT km_allowance_foresee_request(km_run *run, uint64_t bytes, km_error *err) {
    KM_TRY(check(run, KM_CAP_REQUESTS, &run->spent->requests, 1, err));
    return check(run, KM_CAP_UPLOAD, &run->spent->upload, bytes, err);
}

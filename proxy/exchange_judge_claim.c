/* Checks a request that has come back against the one that its ticket was issued for. */
#include "base/memory.h"
#include "proxy/judge/hearing.h"
#include "proxy/record.h"

static void raise_alert(const km_hearing *hearing, const char *reason) {
    const km_exchange *exchange = hearing->exchange;
    km_run *run = exchange->run;
    km_run_record_alert(run, "judge", km_action_name(KM_ACTION_ALERT), reason);
    km_client_add_to_record(exchange->client);
    km_record_number(run->chain, "req", exchange->id);
    km_run_record_target(run, &exchange->origin.host, exchange->origin.port);
    km_run_commit(run, NULL);
    KM_AUTO(km_free_drop) char *notice = km_format("alert: %s", reason);
    km_run_notice(run, notice);
}

KM_RESULT km_hearing_fail_changed(km_hearing *hearing, const char *what, km_error *err) {
    km_error_set(err, KM_E_JUDGE_UNAVAILABLE, "a request to %s came back from the judge with %s changed",
                 hearing->exchange->origin.host.text, what);
    raise_alert(hearing, err->reason);
    return (km_status){KM_E_JUDGE_UNAVAILABLE};
}

static KM_RESULT check_arrival(km_hearing *hearing, const km_arrival *arrival, km_error *err) {
    const km_exchange *exchange = hearing->exchange;
    const char *difference = km_arrival_difference(arrival, &exchange->origin, exchange->request);
    if (difference == NULL && !arrival->request->has_body &&
        !km_imprint_is_settled(&hearing->imprint, exchange->request))
        difference = "its body";
    if (difference != NULL)
        return km_hearing_fail_changed(hearing, difference, err);
    if (exchange->run->hold.is_on)
        return km_fail(err, KM_E_JUDGE_UNAVAILABLE, "the run was frozen while the judge had the request");
    return KM_OK;
}

KM_RESULT km_hearing_claim(km_worker *worker, const km_arrival *arrival, km_stream *stream, km_error *err) {
    km_ticket *ticket =
        km_ticket_find(worker, km_fields_find(arrival->request->fields, KM_TICKET_FIELD)->value);
    if (ticket == NULL)
        return km_fail(err, KM_E_REQUEST_NOT_ALLOWED, "the ticket is unknown, spent or expired");
    km_hearing *hearing = KM_OWNER(ticket, km_hearing, ticket);
    if (hearing->has_returned) {          /* the first use was sound, and goes on */
        if (!hearing->has_returned_again) /* or its holder could spend the run's log cap */
            raise_alert(hearing, "a ticket was presented at judge.return a second time");
        hearing->has_returned_again = true;
        return km_fail(err, KM_E_REQUEST_NOT_ALLOWED, "the ticket is spent");
    }
    hearing->has_returned = true;
    if (km_failed(check_arrival(hearing, arrival, err))) {
        km_hearing_fail(hearing, err);
        return km_fail(err, KM_E_REQUEST_NOT_ALLOWED,
                       "the ticket is not good for this request, and is now spent");
    }
    km_return_leg_serve(hearing, stream);
    return KM_OK;
}

#include "sandbox/ending.h"

#include "base/memory.h"
#include "base/text.h"
#include "sandbox/summary.h"

/* A run whose end is not on record has failed. */
int km_ending_report(km_proxy_link *proxy, km_outcome outcome, json_t *usage, bool is_quiet) {
    KM_AUTO(km_json_drop)
    json_t *members = km_must(
        json_pack("{s:i, s:s, s:o*}", "status", outcome.status, "cause", outcome.cause, "usage", usage));
    if (proxy->is_broken)
        return KM_EXIT_NO_SANDBOX;
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    km_error err;
    if (km_failed(km_proxy_ask(proxy, "finish", json_incref(members), NULL, KM_REPLY_MS, &reply, &err))) {
        km_say("cannot record the end of the run: %s", err.reason);
        return KM_EXIT_NO_SANDBOX;
    }
    if (!is_quiet)
        km_summary_say(reply);
    return outcome.status;
}

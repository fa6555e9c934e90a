/* Decides live exchanges again, after a reload. */
#include "proxy/exchange.h"
#include "proxy/exchange_git.h"
#include "proxy/exchange_json.h"
#include "proxy/exchange_registry.h"
#include "proxy/exchange_state.h"
#include "proxy/judge/hearing.h"
#include "proxy/record.h"

static bool routes_still_hold(km_exchange *exchange) {
    const km_return_leg *return_leg = exchange->hearing != NULL ? exchange->hearing->return_leg : NULL;
    return km_route_still_holds(&exchange->route) &&
           (return_leg == NULL || km_return_leg_still_holds(return_leg));
}

/* Leaves the new verdict in the exchange. */
static bool is_still_allowed(km_exchange *exchange, const km_verdict *former) {
    km_verdict *verdict = &exchange->verdict;
    km_stage_decide(exchange);
    if (verdict->decision == KM_ESCALATE && !km_approval_survives(&exchange->approval, verdict))
        km_verdict_deny(verdict, KM_E_APPROVAL_NEEDED,
                        "the request now needs approval, which it doesn't have");
    else if (verdict->decision != KM_DENY && verdict->needs_judge && !former->needs_judge)
        km_verdict_deny(verdict, KM_E_JUDGE_UNAVAILABLE,
                        "the request now needs the judge, who hasn't seen it");
    else if (verdict->decision != KM_DENY && !km_inspection_suffices(exchange))
        km_verdict_deny(verdict, KM_E_REQUEST_NOT_ALLOWED,
                        "a json rule now asks something of the request that it was not checked for");
    return verdict->decision != KM_DENY && km_stage_refuse_foreign(exchange) == KM_FLOW_NEXT &&
           km_exchange_review_registry(exchange) == KM_FLOW_NEXT && km_exchange_git_still_holds(exchange) &&
           routes_still_hold(exchange);
}

static void cut(km_exchange *exchange) {
    km_error why;
    km_error_set(&why, exchange->verdict.code, "the policy was reloaded: %s", exchange->verdict.reason);
    if (!exchange->down.has_begun) {
        km_exchange_refuse(exchange, &why);
        return;
    }
    km_stage_record(exchange);
    exchange->verdict.decision = KM_ALLOW; /* as it was for the response, which gets its record */
    km_exchange_finish(exchange, &why);
}

void km_exchanges_review(km_run *run) {
    for (km_exchange *exchange = run->exchanges, *next = NULL; exchange != NULL; exchange = next) {
        next = exchange->next;
        km_verdict former = exchange->verdict;
        if (former.decision == KM_DENY || exchange->is_diverted)
            continue;
        if (is_still_allowed(exchange, &former))
            exchange->verdict = former;
        else
            cut(exchange);
    }
}

/* The stages that hold a request's body to the `json` rules that cover it. */
#include "proxy/exchange_json.h"

km_flow km_stage_suit_json(km_exchange *exchange) {
    const km_head *request = exchange->request;
    if ((exchange->verdict.conditions & KM_CONDITION_JSON) == 0 ||
        (!request->has_body && request->upgrade.len == 0))
        return KM_FLOW_NEXT;
    return km_refuse(exchange, KM_E_REQUEST_NOT_ALLOWED, "this version of keymoat can't apply a json rule");
}

#include "proxy/server/steering.h"

#include "base/memory.h"

json_t *km_steering_outcome(km_status status, const km_error *err) {
    return km_must(json_pack("{s:b, s:b, s:o*}", "ok", !km_failed(status), "in_policy",
                             status.code == KM_E_POLICY, "message",
                             km_failed(status) ? km_json_from_text(err->reason) : NULL));
}

KM_RESULT km_steering_read_outcome(const json_t *outcome, km_error *err) {
    if (json_is_true(json_object_get(outcome, "ok")))
        return KM_OK;
    KM_AUTO(km_free_drop) char *message = km_json_to_string(json_object_get(outcome, "message"));
    km_code code = json_is_true(json_object_get(outcome, "in_policy")) ? KM_E_POLICY : KM_E_SYSTEM;
    return km_fail(err, code, "%s", message != NULL ? message : "no reason was given");
}

json_t *km_steering_reload(const km_briefing *briefing) {
    return km_must(json_pack("{s:s, s:o*, s:o, s:o, s:O}", "op", KM_STEER_RELOAD, "roots",
                             km_json_from_text(briefing->roots_path), "hide",
                             km_json_from_strings(&briefing->hide), "protect",
                             km_json_from_strings(&briefing->protect), "accounts", briefing->accounts));
}

KM_RESULT km_steering_read_reload(const json_t *message, km_briefing *out, km_error *err) {
    out->roots_path = km_json_to_string(json_object_get(message, "roots"));
    out->accounts = json_deep_copy(json_object_get(message, "accounts"));
    if (!json_is_object(out->accounts) || !km_json_to_strings(json_object_get(message, "hide"), &out->hide) ||
        !km_json_to_strings(json_object_get(message, "protect"), &out->protect))
        return km_fail(err, KM_E_CONTROL, "the supervisor's message is malformed");
    return KM_OK;
}

#include "rules/verdict.h"

#include <stdarg.h>
#include <stdio.h>

const char *km_decision_name(km_decision decision) {
    return decision == KM_ALLOW ? "allow" : decision == KM_ESCALATE ? "escalate" : "deny";
}

void km_verdict_set_rule(km_verdict *verdict, const char *rule) {
    size_t len = rule != NULL ? strnlen(rule, sizeof verdict->rule - 1) : 0;
    if (len > 0)
        memcpy(verdict->rule, rule, len);
    verdict->rule[len] = '\0';
}

void km_verdict_allow(km_verdict *out, const char *rule, const char *const *parts) {
    out->decision = KM_ALLOW;
    out->code = KM_E_NONE;
    km_verdict_set_rule(out, rule);
    out->needs_judge = false;
    out->conditions = 0;
    out->retry_after_s = 0;
    out->protocol = KM_PROTOCOL_HTTP;
    size_t len = 0;
    for (; *parts != NULL; parts++) {
        size_t part_len = strnlen(*parts, sizeof out->reason - 1 - len);
        memcpy(out->reason + len, *parts, part_len);
        len += part_len;
    }
    out->reason[len] = '\0';
}

void km_verdict_escalate(km_verdict *out, const char *rule, const char *const *parts) {
    km_verdict_allow(out, rule, parts);
    out->decision = KM_ESCALATE;
    out->code = KM_E_APPROVAL_NEEDED;
}

void km_verdict_deny(km_verdict *out, km_code code, const char *format, ...) {
    out->decision = KM_DENY;
    out->code = code;
    out->rule[0] = '\0';
    out->needs_judge = false;
    out->conditions = 0;
    out->retry_after_s = 0;
    out->protocol = KM_PROTOCOL_HTTP;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->reason, sizeof out->reason, format, arguments);
    va_end(arguments);
}

void km_verdict_learn(km_verdict *out, const char *what, const km_task *task) {
    km_verdict_allow(out, "--learn",
                     (const char *[]){what, " is allowed for ", task->title, " by --learn", NULL});
}

/* What events of every class have: their origin, and the verdict in the security_control profile. */
#include "audit/report/ocsf.h"

#include "audit/report/ocsf_classes.h"
#include "base/version.h"

#define OCSF_VERSION "1.9.0"

typedef struct {
    unsigned id;
    const char *caption;
} term;

static const term allowed = {1, "Allowed"}, denied = {2, "Denied"}, observed = {3, "Observed"},
                  escalated = {99, "Escalated"};
static const term informational = {1, "Informational"}, low = {2, "Low"}, medium = {3, "Medium"},
                  high = {4, "High"};

typedef struct {
    term action, disposition, severity;
} verdict;

static bool has(const km_event *record, const char *field, const char *word) {
    return km_slice_is(km_event_text(record, field), word);
}

/* The log calls it a denial, but no rule was against it. */
static bool is_failure(km_slice code) {
    return km_slice_starts(code, KM_SLICE("upstream-")) || km_slice_ends(code, KM_SLICE("-unavailable"));
}

static verdict verdict_of_decision(const km_event *record) {
    bool is_answer = km_slice_is(record->kind, "approval");
    if (km_slice_is(record->decision, "allow"))
        return (verdict){allowed, is_answer ? (term){8, "Approved"} : allowed, informational};
    if (km_slice_is(record->decision, "escalate"))
        return (verdict){escalated, {14, "Delayed"}, low};
    if (!km_slice_is(record->decision, "deny"))
        return (verdict){.severity = informational};
    if (is_failure(km_event_text(record, "code")))
        return (verdict){denied, {27, "Error"}, low};
    return (verdict){denied, is_answer ? (term){25, "Rejected"} : (term){2, "Blocked"},
                     json_is_true(km_event_field(record, "probe")) ? informational : low};
}

static verdict verdict_of_finding(const km_event *record) {
    if (has(record, "action", "kill"))
        return (verdict){denied, {2, "Blocked"}, high};
    if (has(record, "action", "freeze"))
        return (verdict){denied, {4, "Isolated"}, high};
    if (has(record, "action", "refuse"))
        return (verdict){denied, {2, "Blocked"}, medium};
    if (has(record, "action", "skip"))
        return (verdict){observed, {16, "No Action"}, low};
    return (verdict){observed, {19, "Alert"}, has(record, "signal", "tripwire") ? high : medium};
}

static void put_verdict(km_ocsf_draft *draft) {
    verdict found =
        (km_ocsf_has(draft, "finding_info") ? verdict_of_finding : verdict_of_decision)(draft->record);
    km_ocsf_put_enum(draft, "severity", found.severity.id, found.severity.caption);
    km_ocsf_put(draft, "message", km_ocsf_take_text(draft, "reason"));
    if (found.action.caption == NULL)
        return;
    km_ocsf_put_enum(draft, "action", found.action.id, found.action.caption);
    km_ocsf_put_enum(draft, "disposition", found.disposition.id, found.disposition.caption);
    km_ocsf_put(draft, "status_code", km_ocsf_take_text(draft, "code"));
    km_ocsf_put(draft, "firewall_rule.name", km_ocsf_take_text(draft, "rule"));
    if (!km_ocsf_has(draft, "finding_info"))
        km_ocsf_discard(draft, "decision");
}

static void put_origin(km_ocsf_draft *draft, json_t *uid) {
    km_ocsf_put(draft, "time", json_integer((json_int_t)draft->record->time_ms));
    km_ocsf_put(draft, "metadata",
                json_pack("{s:s, s:{s:s, s:s, s:s}, s:[s, s], s:o*}", "version", OCSF_VERSION, "product",
                          "name", "keymoat", "vendor_name", "keymoat", "version", KM_VERSION, "profiles",
                          "host", "security_control", "uid", uid));
    km_ocsf_put(draft, "metadata.event_code", km_ocsf_take_text(draft, "kind"));
    km_ocsf_put(draft, "metadata.correlation_uid", km_ocsf_take_text(draft, "run"));
    km_ocsf_put(draft, "metadata.sequence", km_ocsf_take_count(draft, "seq", INT32_MAX));
    km_ocsf_put(draft, "metadata.original_time", km_ocsf_take_text(draft, "time"));
    km_ocsf_put_enum(draft, "device.type", 99, "keymoat run");
    km_ocsf_put(draft, "device.uid", km_ocsf_text(draft->record->run));
    km_ocsf_put(draft, "device.hostname", km_ocsf_take_text(draft, "machine"));
}

/* The uid is the line's hash, which the run's next record has as `prev`. Run and number would do as well, but
 * then a forged line could take the place of a true event in a collector that drops repeats. */
json_t *km_ocsf_event(const km_event *record, km_hasher *hasher) {
    km_digest digest;
    json_t *uid =
        km_hasher_digest(hasher, record->bytes, &digest) ? km_ocsf_text(km_digest_slice(&digest)) : NULL;
    km_ocsf_draft draft = km_ocsf_draft_begin(record);
    km_ocsf_classify(&draft, uid);
    put_verdict(&draft);
    put_origin(&draft, uid);
    return km_ocsf_draft_finish(&draft);
}

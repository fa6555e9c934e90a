/* No label's value needs escaping: each is a word of keymoat's, a hash, or a task's name. */
#include <inttypes.h>
#include <stdio.h>

#include "base/version.h"
#include "proxy/metrics/survey.h"
#include "proxy/run.h"

/* One family's samples for one task. */
typedef struct {
    km_buffer *out;
    const char *name;
    const km_task_meters *meters;
} series;

static void add_heading(km_buffer *out, const char *name, const char *type, const char *help) {
    km_buffer_format(out, "# HELP keymoat_%s %s\n# TYPE keymoat_%s %s\n", name, help, name, type);
}

/* `labels` are names and values in turn, up to a NULL. */
static void begin_sample(const series *to, const char *suffix, const char *const *labels) {
    km_buffer_format(to->out, "keymoat_%s%s{task=\"%s\"", to->name, suffix, to->meters->task);
    for (; labels[0] != NULL; labels += 2)
        km_buffer_format(to->out, ",%s=\"%s\"", labels[0], labels[1]);
    km_buffer_add_text(to->out, "} ");
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_LABELS ((const char *const[]){NULL})

static void add_sample(const series *to, const char *suffix, const char *const *labels, uint64_t value) {
    begin_sample(to, suffix, labels);
    km_buffer_format(to->out, "%" PRIu64 "\n", value);
}

static void add_runs(const series *to) {
    for (km_run_kind kind = 0; kind < KM_RUN_KINDS; kind++)
        add_sample(to, "", LABELS("kind", km_run_kind_name(kind)), to->meters->levels.runs[kind]);
}

static void add_runs_opened(const series *to) {
    add_sample(to, "", NO_LABELS, to->meters->counts.runs_opened);
}

static void add_frozen(const series *to) {
    add_sample(to, "", NO_LABELS, to->meters->levels.frozen);
}

static void add_pending(const series *to) {
    add_sample(to, "", NO_LABELS, to->meters->levels.pending);
}

static void add_memory(const series *to) {
    add_sample(to, "", NO_LABELS, to->meters->levels.memory);
}

static void add_connections(const series *to) {
    add_sample(to, "", LABELS("side", "client"), to->meters->levels.client_sockets);
    add_sample(to, "", LABELS("side", "upstream"), to->meters->levels.upstream_sockets);
}

static void add_bytes(const series *to) {
    add_sample(to, "", LABELS("direction", "sent"), to->meters->counts.sent);
    add_sample(to, "", LABELS("direction", "received"), to->meters->counts.received);
}

/* Most combinations can't occur, so only those that have are listed. */
static void add_decisions(const series *to) {
    for (size_t kind = 0; kind < KM_DECISION_KINDS; kind++)
        for (size_t decision = 0; decision < KM_DECISIONS; decision++)
            for (km_code code = 0; code < KM_CODE_COUNT; code++) {
                uint64_t count = to->meters->counts.decisions[kind][decision][code];
                if (count > 0)
                    add_sample(to, "",
                               LABELS("kind", km_decision_kind_name(kind), "decision",
                                      km_decision_name((km_decision)decision), "code", km_code_name(code)),
                               count);
            }
}

/* Zeroes too: a rule on a counter's increase misses one that is born as 1. */
static void add_alerts(const series *to) {
    for (size_t i = 0; i < KM_ALERT_SIGNALS; i++)
        add_sample(to, "", LABELS("signal", km_alert_signal_name(i)), to->meters->counts.alerts[i]);
}

static void add_responses(const series *to) {
    static const char *const classes[KM_STATUS_CLASSES] = {"none", "1xx", "2xx", "3xx", "4xx", "5xx"};
    for (size_t i = 0; i < KM_STATUS_CLASSES; i++)
        add_sample(to, "", LABELS("class", classes[i]), to->meters->counts.responses[i]);
}

static void add_latencies(const series *to) {
    const km_counts *counts = &to->meters->counts;
    uint64_t total = 0;
    for (size_t i = 0; i <= KM_LATENCY_BOUNDS; i++) {
        char bound[32] = "+Inf";
        if (i < KM_LATENCY_BOUNDS)
            snprintf(bound, sizeof bound, "%g", (double)km_latency_bounds_ms[i] / 1000);
        total += counts->latencies[i];
        add_sample(to, "_bucket", LABELS("le", bound), total);
    }
    begin_sample(to, "_sum", NO_LABELS);
    km_buffer_format(to->out, "%.3f\n", (double)counts->latency_ms / 1000);
    add_sample(to, "_count", NO_LABELS, total);
}

static const struct {
    const char *name, *type, *help;
    void (*add)(const series *to);
} families[] = {
    {"runs", "gauge", "Runs that are under way.", add_runs},
    {"runs_opened_total", "counter", "Runs that were opened.", add_runs_opened},
    {"frozen_runs", "gauge", "Runs whose traffic is held by a freeze.", add_frozen},
    {"pending_approvals", "gauge", "Requests, connections and execs that wait for a person.", add_pending},
    {"open_connections", "gauge", "The proxy's open sockets to clients and to origins.", add_connections},
    {"charged_memory_bytes", "gauge", "What the proxy holds for runs, against their budgets.", add_memory},
    {"decisions_total", "counter", "Decisions, as in the audit log.", add_decisions},
    {"alerts_total", "counter", "Alerts, as in the audit log.", add_alerts},
    {"responses_total", "counter", "Allowed requests that have ended, by the origin's status.",
     add_responses},
    {"transferred_bytes_total", "counter", "Bytes of bodies and relays that have ended.", add_bytes},
    {"request_duration_seconds", "histogram", "From an allowed request's arrival to its end.", add_latencies},
};

static void add_lone_sample(km_buffer *out, const char *name, const char *type, const char *help,
                            uint64_t value) {
    add_heading(out, name, type, help);
    km_buffer_format(out, "keymoat_%s %" PRIu64 "\n", name, value);
}

static void add_server(const km_survey *survey, km_buffer *out) {
    add_heading(out, "build_info", "gauge", "The version of keymoat.");
    km_buffer_add_text(out, "keymoat_build_info{version=\"" KM_VERSION "\"} 1\n");
    add_heading(out, "policy_info", "gauge", "The hash of the policy in force.");
    km_buffer_format(out, "keymoat_policy_info{hash=\"%s\"} 1\n", survey->policy_hash);
    add_lone_sample(out, "policy_loaded_timestamp_seconds", "gauge",
                    "When the policy in force was loaded, at the start or by a reload.",
                    (uint64_t)survey->reloads.loaded_at);
    add_heading(out, "reloads_total", "counter", "Reloads of the policy.");
    km_buffer_format(out, "keymoat_reloads_total{result=\"success\"} %" PRIu64 "\n",
                     survey->reloads.succeeded);
    km_buffer_format(out, "keymoat_reloads_total{result=\"failure\"} %" PRIu64 "\n", survey->reloads.failed);
    add_lone_sample(out, "log_write_failures_total", "counter", "Appends to the audit log that failed.",
                    survey->log_failures);
    add_lone_sample(out, "workers", "gauge", "Worker threads.", survey->workers);
    add_lone_sample(out, "draining", "gauge", "1 once the server takes no new run.", survey->is_draining);
}

void km_survey_expose(const km_survey *survey, km_buffer *out) {
    add_server(survey, out);
    for (size_t i = 0; i < KM_COUNT(families); i++) {
        add_heading(out, families[i].name, families[i].type, families[i].help);
        for (const km_task_meters *each = survey->meters.tasks; each != NULL; each = each->hh.next)
            families[i].add(&(series){out, families[i].name, each});
    }
}

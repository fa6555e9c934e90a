/* A query, from the command line. */
#include "cli/log_query.h"

#include <stdlib.h>
#include <time.h>

#include "audit/report/instant.h"
#include "base/memory.h"
#include "cli/places.h"
#include "rules/amount.h"

static km_slice slice_or_none(const char *text) {
    return text != NULL ? km_slice_of(text) : (km_slice){0};
}

/* A time without a date is the last time that the clock showed it. */
static bool parse_clock(const char *text, uint64_t now_ms, uint64_t *out) {
    KM_AUTO(km_free_drop)
    char *tomorrow = km_format("%sT%s", km_instant_format(now_ms + KM_DAY_MS).date, text);
    if (!km_instant_parse(km_slice_of(tomorrow), out))
        return false;
    while (*out > now_ms && *out >= KM_DAY_MS)
        *out -= KM_DAY_MS;
    return true;
}

static KM_RESULT parse_since(const char *text, uint64_t *out, km_error *err) {
    uint64_t now_ms = (uint64_t)time(NULL) * 1000, span_ms = 0;
    if (km_instant_parse(km_slice_of(text), out) || parse_clock(text, now_ms, out))
        return KM_OK;
    if (km_failed(km_amount_parse(KM_AMOUNT_TIME, "--since", km_slice_of(text), &span_ms, err)))
        return km_fail(err, KM_E_USAGE,
                       "--since needs a span such as 90m, 2h or 7d, or a time such as 2026-12-25, 09:30 or "
                       "2026-12-25T09:30+01:00, not '%s'",
                       text);
    *out = now_ms - KM_MIN(span_ms, now_ms);
    return KM_OK;
}

static KM_RESULT parse_filter(const km_arguments *arguments, km_log_query *out, km_error *err) {
    const char *host = arguments->filter.host, *decision = arguments->filter.decision;
    km_filter *filter = &out->filter;
    *filter = (km_filter){.run = slice_or_none(arguments->filter.run),
                          .task = slice_or_none(arguments->filter.task),
                          .tool = slice_or_none(arguments->filter.tool),
                          .trace = slice_or_none(arguments->filter.trace),
                          .decision = slice_or_none(decision),
                          .secret = slice_or_none(arguments->filter.secret)};
    if (host != NULL && !km_host_parse(km_slice_of(host), &out->host))
        return km_fail(
            err, KM_E_USAGE,
            "--host needs a name or an address, with no port or '*', not '%s'; subdomains match too", host);
    filter->host = km_host_slice(&out->host);
    if (decision != NULL && strcmp(decision, "allow") != 0 && strcmp(decision, "deny") != 0 &&
        strcmp(decision, "escalate") != 0)
        return km_fail(err, KM_E_USAGE, "--decision needs allow, deny or escalate, not '%s'", decision);
    if (km_slice_has(filter->secret, '@'))
        return km_fail(err, KM_E_USAGE,
                       "--secret needs only a secret's name here; give the host with --host");
    return arguments->filter.since != NULL ? parse_since(arguments->filter.since, &filter->since_ms, err)
                                           : KM_OK;
}

static KM_RESULT fill_shelf(const km_arguments *arguments, km_log_query *out, km_error *err) {
    out->shelf = km_shelf_new();
    for (size_t i = 0; i < arguments->operands.count; i++)
        KM_TRY(km_shelf_add(out->shelf, KM_PLACE_GIVEN, arguments->operands.items[i], err));
    if (arguments->audit_path != NULL)
        return km_shelf_add(out->shelf, KM_PLACE_FAMILY, arguments->audit_path, err);
    if (arguments->operands.count > 0)
        return KM_OK;
    out->place = km_place_state_folder();
    if (out->place == NULL)
        return km_fail(err, KM_E_USAGE, "there is no HOME to find the audit log in; name a file or folder");
    return km_shelf_add(out->shelf, KM_PLACE_FOLDER, out->place, err);
}

KM_RESULT km_log_query_open(const km_arguments *arguments, bool defaults_to_latest, km_log_query *out,
                            km_error *err) {
    KM_TRY(parse_filter(arguments, out, err));
    KM_TRY(fill_shelf(arguments, out, err));
    km_shelf_scan(out->shelf);
    out->follows = arguments->follows;
    bool has_pipe = km_shelf_describe(out->shelf).has_pipe;
    out->wants_latest = defaults_to_latest && km_filter_is_empty(&out->filter) &&
                        arguments->filter.since == NULL && !(out->follows && has_pipe);
    if (!out->wants_latest || !has_pipe)
        return KM_OK;
    const char *folder = getenv("TMPDIR");
    km_status status = km_shelf_spool(out->shelf, folder != NULL && folder[0] != '\0' ? folder : "/tmp", err);
    if (km_failed(status))
        km_error_prefix(err, "to find a pipe's latest run takes a copy, which a filter or --all would spare");
    return status;
}

void km_log_query_drop(km_log_query *query) {
    km_shelf_drop(&query->shelf);
    free(query->place);
}

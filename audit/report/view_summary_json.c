/* --summary --json: an object for each row of the tally. */
#include <inttypes.h>

#include "audit/report/instant.h"
#include "audit/report/tally.h"
#include "base/text.h"

static void add_text(km_buffer *line, const char *name, km_slice text) {
    if (text.len == 0)
        return;
    km_buffer_format(line, ",\"%s\":", name);
    km_text_add_json(line, text);
}

static void add_count(km_buffer *line, const char *name, uint64_t count) {
    km_buffer_format(line, ",\"%s\":%" PRIu64, name, count);
}

static void add_outcomes(km_buffer *line, const char *name, km_outcomes outcomes) {
    add_count(line, name, outcomes.passed);
    km_buffer_format(line, ",\"refused_%s\":%" PRIu64, name, outcomes.stopped);
}

static void add_time(km_buffer *line, const char *name, uint64_t unix_ms) {
    km_instant_text time = km_instant_format(unix_ms);
    if (unix_ms > 0)
        km_buffer_format(line, ",\"%s\":\"%sT%s.%03uZ\"", name, time.date, time.clock, time.ms);
}

static void add_names(km_buffer *line, const char *name, const km_latest_names *latest) {
    km_buffer_format(line, ",\"%s\":[", name);
    for (size_t i = 0; i < latest->count; i++) {
        km_buffer_add_text(line, i > 0 ? "," : "");
        km_text_add_json(line, latest->names[i]);
    }
    km_buffer_add_byte(line, ']');
}

static void add_row(km_buffer *line, km_tally_table by, const km_tally_row *row) {
    static const char *const names[] = {
        [KM_BY_HOST] = "host", [KM_BY_SECRET] = "secret", [KM_BY_USE] = "use"};
    km_buffer_format(line, "{\"by\":\"%s\"%s", names[by], row->is_overflow ? ",\"overflow\":true" : "");
    add_text(line, "secret", row->secret);
    add_text(line, "host", row->host);
    add_text(line, "task", row->task);
    add_outcomes(line, "requests", row->requests);
    if (by == KM_BY_HOST) {
        add_outcomes(line, "connections", row->connections);
        add_outcomes(line, "lookups", row->lookups);
    }
    add_count(line, "sent", row->sent);
    add_count(line, "received", row->received);
    add_count(line, "tripwires", row->tripwires);
    add_count(line, "runs", row->runs);
    add_time(line, "first", row->first_ms);
    add_time(line, "last", row->last_ms);
    if (by == KM_BY_SECRET) {
        add_names(line, "latest_runs", &row->latest_runs);
        add_names(line, "latest_fingerprints", &row->fingerprints);
    }
}

static void print(const km_screen *screen, km_tally *tally) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    for (km_tally_table by = 0; by < KM_TALLY_TABLES; by++) {
        size_t count = 0;
        const km_tally_row *const *rows = km_tally_rows(tally, by, &count);
        for (size_t i = 0; i < count; i++) {
            km_buffer_clear(&line);
            add_row(&line, by, rows[i]);
            fprintf(screen->out, "%s%s}\n", km_buffer_text(&line),
                    km_tally_lost_runs(tally) ? ",\"runs_inexact\":true" : "");
        }
    }
}

km_view *km_view_summary_json(const km_screen *screen) {
    return km_view_of_tally(screen, print);
}

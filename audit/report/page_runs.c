#include "audit/report/page_runs.h"

#include "audit/report/html.h"
#include "audit/report/page_usage.h"
#include "audit/report/phrases.h"
#include "audit/report/table.h"

enum {
    RUNS_BYTES = 96 << 10,
    ALERTS_BYTES = 160 << 10,
    LEAD_UP_ROWS = 6,
    ALERTS_UNFOLDED = 2,
    MAX_UNSCROLLED = 5
};

struct km_open_run {
    uint64_t place, first_ms, alerts;
    bool is_wanted, was_stopped;
    km_buffer task, start, end; /* as HTML */
    km_gauges gauges;
    km_buffer lead_up[LEAD_UP_ROWS]; /* a ring */
    size_t rows;
    km_buffer approached; /* the host, if the last row is a refused lookup or connection */
    UT_hash_handle hh;
    char id[];
};

km_report_runs km_report_runs_make(void) {
    return (km_report_runs){.runs.max_bytes = RUNS_BYTES, .alerts.max_bytes = ALERTS_BYTES};
}

static void list_run(km_report_runs *runs, const km_open_run *run) {
    bool has_ended = km_buffer_len(&run->end) > 0;
    KM_AUTO(km_buffer_drop) km_buffer item = {0};
    km_buffer_format(&item, "<article><h3>%s <span class=dim>task %.*s, from %s</span>",
                     km_html_name((km_slice){run->id, run->hh.keylen}).text,
                     KM_SLICE_ARGS(km_buffer_slice(&run->task)), km_html_instant(run->first_ms).text);
    if (run->alerts > 0)
        km_buffer_format(&item, " <span class=\"tag bad\">%s</span>",
                         km_html_many(run->alerts, "alert").text);
    km_buffer_add_text(&item, has_ended ? "</h3>" : " <span class=\"tag wary\">no end on record</span></h3>");
    km_buffer_add(&item, km_buffer_slice(&run->start));
    km_buffer_add(&item, km_buffer_slice(&run->end));
    km_gauges_draw(&item, &run->gauges);
    km_buffer_add_text(&item, "</article>\n");
    const char *trouble = km_gauges_have_reached_cap(&run->gauges) ? "reached a cap"
                          : run->was_stopped                       ? "did not end by itself"
                          : run->alerts > 0                        ? "raised an alert"
                          : !has_ended                             ? "no end on record"
                                                                   : NULL;
    km_sample_offer(&runs->runs, km_slice_of(trouble != NULL ? trouble : "ended by itself"), 1,
                    run->place + (trouble != NULL ? 0 : UINT64_MAX / 2), km_buffer_slice(&item));
}

static void close_run(km_report_runs *runs, km_open_run *run) {
    if (run->is_wanted)
        list_run(runs, run);
    HASH_DELETE(hh, runs->open,
                run); /* NOLINT(clang-analyzer-*): it can't tell that the run is in the table */
    for (size_t i = 0; i < LEAD_UP_ROWS; i++)
        km_buffer_drop(&run->lead_up[i]);
    km_buffer_drop(&run->approached);
    km_buffer_drop(&run->task);
    km_buffer_drop(&run->start);
    km_buffer_drop(&run->end);
    free(run);
}

void km_report_runs_finish(km_report_runs *runs) {
    km_open_run *each = NULL, *next = NULL;
    HASH_ITER(hh, runs->open, each, next) {
        close_run(runs, each);
    }
}

void km_report_runs_drop(km_report_runs *runs) {
    km_report_runs_finish(runs);
    km_sample_drop(&runs->runs);
    km_sample_drop(&runs->alerts);
}

static km_open_run *run_of(km_report_runs *runs, const km_event *event) {
    km_open_run *run = NULL;
    HASH_FIND(hh, runs->open, event->run.ptr, (unsigned)event->run.len, run);
    if (run != NULL)
        return run;
    if (HASH_COUNT(runs->open) == KM_REPORT_MAX_OPEN_RUNS) {
        runs->set_aside++;
        close_run(runs, runs->open);
    }
    run = km_alloc(sizeof *run + event->run.len);
    memcpy(run->id, event->run.ptr, event->run.len);
    run->place = runs->opened++;
    run->first_ms = event->time_ms;
    km_buffer_add_text(&run->task, km_html_name(event->task).text);
    /* NOLINTNEXTLINE(clang-analyzer-*): nor that the run which was closed has left it */
    HASH_ADD_KEYPTR(hh, runs->open, run->id, (unsigned)event->run.len, run);
    return run;
}

/* The first line of what the record says. */
static void set_paragraph(km_buffer *out, const km_event *event) {
    KM_AUTO(km_buffer_drop) km_buffer story = {0};
    km_phrase_add_story(&story, event);
    km_slice lines = km_buffer_slice(&story);
    km_buffer_clear(out);
    km_buffer_add_text(out, "<p><code>");
    km_html_add_inked(out, km_slice_cut(&lines, '\n'));
    km_buffer_add_text(out, "</code>");
}

void km_report_runs_note(km_report_runs *runs, const km_event *event) {
    km_open_run *run = run_of(runs, event);
    km_gauges_note(&run->gauges, event);
    run->alerts += km_slice_is(event->kind, "alert");
    if (km_slice_is(event->kind, "run"))
        set_paragraph(&run->start, event);
    if (!km_slice_is(event->kind, "exit"))
        return;
    set_paragraph(&run->end, event);
    run->was_stopped = !km_slice_is(km_event_text(event, "cause"), "exit");
    close_run(runs, run);
}

static void list_alert(km_report_runs *runs, const km_open_run *run, const km_event *event, km_slice row) {
    km_slice signal = km_event_text(event, "signal"), action = km_event_text(event, "action");
    KM_AUTO(km_buffer_drop) km_buffer item = {0};
    km_buffer_format(&item,
                     "<details class=alarm%s><summary><span class=bad>%s</span> <span class=dim>%s, run "
                     "%s</span><p><code>",
                     runs->alerts.offered < ALERTS_UNFOLDED ? " open" : "", km_html_name(signal).text,
                     km_html_instant(event->time_ms).text, km_html_name(event->run).text);
    km_html_add_text(&item, km_event_text(event, "reason"), KM_HTML_NAME_BYTES);
    km_buffer_add_text(&item, "</code></summary><table class=records>" KM_HTML_RECORD_HEAD);
    for (size_t i = run->rows - KM_MIN(run->rows, LEAD_UP_ROWS); i < run->rows; i++)
        km_buffer_add(&item, km_buffer_slice(&run->lead_up[i % LEAD_UP_ROWS]));
    km_buffer_add(&item, row);
    km_buffer_add_text(&item, "</table></details>\n");
    KM_AUTO(km_buffer_drop) km_buffer sort = {0};
    km_buffer_format(&sort, "%.*s, action %.*s", KM_SLICE_ARGS(signal), KM_SLICE_ARGS(action));
    km_sample_offer(&runs->alerts, km_buffer_slice(&sort), 1, runs->alerts.offered, km_buffer_slice(&item));
}

static bool is_approach(const km_event *event) {
    return km_slice_is(event->kind, "dns") ||
           (km_slice_is(event->kind, "connect") &&
            km_slice_has_word(KM_SLICE("http https"), km_event_text(event, "protocol")));
}

/* These would crowd out the few records that tell how an alert came about. */
static bool is_routine(const km_event *event) {
    if (km_slice_is(event->decision, "allow"))
        return is_approach(event);
    return km_slice_has_word(KM_SLICE("usage checkpoint"), event->kind);
}

/* A request takes the place of the refused lookups and connection that it came with. */
static void remember(km_open_run *run, const km_event *event, km_slice row) {
    bool is_refusal = km_slice_is(event->decision, "deny") && event->host.len > 0;
    if (!is_refusal || !km_slice_eq(event->host, km_buffer_slice(&run->approached)))
        run->rows++;
    km_buffer *slot = &run->lead_up[(run->rows - 1) % LEAD_UP_ROWS];
    km_buffer_clear(slot);
    km_buffer_add(slot, row);
    km_buffer_clear(&run->approached);
    if (is_refusal && is_approach(event))
        km_buffer_add(&run->approached, km_slice_take(event->host, KM_HTML_NAME_BYTES));
}

void km_report_runs_show(km_report_runs *runs, const km_event *event, km_slice row) {
    km_open_run *run = run_of(runs, event);
    run->is_wanted = true;
    if (km_slice_is(event->kind, "alert"))
        list_alert(runs, run, event, row);
    if (!is_routine(event))
        remember(run, event, row);
}

static void draw_section(km_buffer *out, const km_report_runs *runs, const km_sample *sample,
                         const char *nouns) {
    km_sample_add_omissions(out, sample, nouns);
    if (runs->set_aside > 0)
        km_buffer_format(
            out,
            "<p class=omitted>More than %s runs were open at once. %s had to be set aside: such a "
            "run may count twice, seem to have no end, and lack its earlier records here.",
            km_html_count(KM_REPORT_MAX_OPEN_RUNS).text, km_html_count(runs->set_aside).text);
    km_buffer_add_text(out, sample->kept > MAX_UNSCROLLED ? "<div class=scroll tabindex=0>" : "<div>");
    km_sample_add_kept(out, sample);
    km_buffer_add_text(out,
                       sample->offered > 0 ? "</div></section>\n" : "<p class=none>None.</div></section>\n");
}

void km_report_alerts_draw(km_buffer *out, const km_report_runs *runs) {
    km_buffer_format(
        out,
        "<section id=alerts><header><h2>Alerts</h2><p class=note>Each follows the last %d records of "
        "its run, routine ones aside.</header>",
        LEAD_UP_ROWS);
    draw_section(out, runs, &runs->alerts, "alerts");
}

void km_report_runs_draw(km_buffer *out, const km_report_runs *runs) {
    km_buffer_add_text(out,
                       "<section id=runs><header><h2>Runs and their caps</h2><p class=note>Troubled runs "
                       "come first. Memory, processes and disk are peaks.</header>");
    draw_section(out, runs, &runs->runs, "runs");
}

#include "audit/report/page.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "audit/report/html.h"
#include "audit/report/instant.h"
#include "audit/report/page_chain.h"
#include "audit/report/page_chart.h"
#include "audit/report/page_hosts.h"
#include "audit/report/page_runs.h"
#include "audit/report/page_totals.h"
#include "audit/report/search.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/version.h"

KM_EMBED(km_report_style, "audit/report/page.css");
KM_EMBED(km_report_script, "audit/report/page.js");

enum { TABLE_BYTES = 360 << 10 };

struct km_report {
    km_view view;
    km_search search;
    bool has_searched;
    km_status status;
    km_error err;
    km_chain_check *chain;
    km_tally *tally;
    km_report_totals totals;
    km_chart chart;
    km_report_runs runs;
    km_sample table;
    km_buffer row, sort;
};

/* Its share of the table, when there is not room for all. */
static unsigned weight_of(const km_event *event) {
    if (km_slice_has_word(KM_SLICE("alert cap approval freeze thaw kill"), event->kind) ||
        (event->decision.len > 0 && !km_slice_is(event->decision, "allow")))
        return km_slice_has_word(KM_SLICE("dns connect"), event->kind) ? 8 : 32;
    return km_slice_has_word(KM_SLICE("run exit reload request exec"), event->kind) ? 4 : 1;
}

/* Of words that are keymoat's own in a true log, so that a sandbox can't make up sorts. */
static km_slice sort_of(km_buffer *sort, const km_event *event) {
    km_slice code = km_event_text(event, km_slice_is(event->kind, "alert") ? "signal" : "code");
    const km_slice words[] = {event->decision, km_slice_is(code, "allowed") ? (km_slice){0} : code};
    km_buffer_clear(sort);
    km_buffer_add(sort, event->kind);
    for (size_t i = 0; i < KM_COUNT(words); i++) {
        km_buffer_add_text(sort, words[i].len > 0 ? " " : "");
        km_buffer_add(sort, words[i]);
    }
    return km_buffer_slice(sort);
}

static void show(km_view *view, const km_event *event) {
    km_report *page = KM_OWNER(view, km_report, view);
    km_buffer_clear(&page->row);
    km_html_add_record(&page->row, event);
    km_slice row = km_buffer_slice(&page->row);
    km_sample_offer(&page->table, sort_of(&page->sort, event), weight_of(event), page->table.offered, row);
    km_report_runs_show(&page->runs, event, row);
    km_report_totals_show(&page->totals, event);
    km_chart_count(&page->chart, event);
    km_tally_show(page->tally, event);
}

static void note_milestone(km_view *view, const km_event *event) {
    km_tally_note_milestone(KM_OWNER(view, km_report, view)->tally, event);
}

static void settle(km_view *view, const km_passage *passage) {
    km_report *page = KM_OWNER(view, km_report, view);
    km_report_totals_settle(&page->totals, passage);
    km_tally_settle(page->tally, passage);
}

static void finish(km_view *view, const km_coverage *coverage) {
    (void)coverage;
    km_report *page = KM_OWNER(view, km_report, view);
    km_report_runs_finish(&page->runs);
    page->has_searched = true;
}

km_report *km_report_new(const km_filter *filter) {
    km_report *page = KM_NEW(km_report);
    page->view =
        (km_view){.show = show, .note_milestone = note_milestone, .settle = settle, .finish = finish};
    page->search = (km_search){.filter = *filter, .view = &page->view, .parses_all = true};
    page->chain = km_chain_check_new();
    page->tally = km_tally_new(filter->secret);
    page->runs = km_report_runs_make();
    page->table.max_bytes = TABLE_BYTES;
    km_search_begin(&page->search);
    return page;
}

void km_report_drop(km_report **page) {
    km_report *self = *page;
    if (!self->has_searched)
        km_search_finish(&self->search);
    km_chain_check_free(self->chain);
    km_tally_free(self->tally);
    km_report_runs_drop(&self->runs);
    km_sample_drop(&self->table);
    km_buffer_drop(&self->row);
    km_buffer_drop(&self->sort);
    free(self);
}

km_verifier *km_report_verifier(km_report *page) {
    return km_chain_check_verifier(page->chain);
}

void km_report_take(void *page, km_log_reader *reader, const char *path, km_log_entry *entry) {
    km_report *self = page;
    km_search_take(&self->search, reader, path, entry);
    km_event event;
    const char *fault = km_event_read(entry, &event);
    if (fault == NULL && km_filter_wants_run(&self->search.filter, &event))
        km_report_runs_note(&self->runs, &event);
    if (!km_failed(self->status))
        self->status = km_chain_check_take(self->chain, path, entry, fault, &self->err);
}

static KM_RESULT add_source(km_buffer *out, const char *directive, const char *text, km_error *err) {
    unsigned char digest[SHA256_DIGEST_LENGTH], base64[2 * SHA256_DIGEST_LENGTH];
    if (EVP_Digest(text, strlen(text), digest, NULL, EVP_sha256(), NULL) != 1)
        return km_fail(err, KM_E_SYSTEM, "cannot make the page: OpenSSL offers no SHA-256");
    EVP_EncodeBlock(base64, digest, sizeof digest);
    km_buffer_format(out, "; %s 'sha256-%s'", directive, (const char *)base64);
    return KM_OK;
}

/* Should any markup ever slip through, the policy keeps it from running and from fetching anything. */
static KM_RESULT draw_head(km_buffer *out, km_error *err) {
    km_buffer_add_text(
        out, "<!doctype html>\n<html lang=en><head><meta charset=utf-8>\n"
             "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; base-uri 'none'; "
             "form-action 'none'; require-trusted-types-for 'script'");
    KM_TRY(add_source(out, "style-src", km_report_style, err));
    KM_TRY(add_source(out, "script-src", km_report_script, err));
    km_buffer_format(out,
                     "\">\n<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                     "<meta name=format-detection content=\"telephone=no, email=no, address=no, date=no\">\n"
                     "<title>keymoat report</title>\n<style>%s</style></head>\n",
                     km_report_style);
    return KM_OK;
}

static void draw_filter(km_buffer *out, const km_filter *filter, const km_coverage *coverage) {
    const struct {
        const char *option;
        km_slice value;
    } parts[] = {{"run", filter->run},      {"task", filter->task}, {"tool", filter->tool},
                 {"trace", filter->trace},  {"host", filter->host}, {"decision", filter->decision},
                 {"secret", filter->secret}};
    km_buffer_format(out, "<p class=omitted id=scope>Filtered: this page covers %s of the %s, those with",
                     km_html_count(coverage->matches).text, km_html_many(coverage->records, "record").text);
    const char *gap = " ";
    for (size_t i = 0; i < KM_COUNT(parts); i++)
        if (parts[i].value.len > 0) {
            km_buffer_format(out, "%s%s %s", gap, parts[i].option, km_html_name(parts[i].value).text);
            gap = " and ";
        }
    if (filter->since_ms > 0)
        km_buffer_format(out, "%sa time from %s UTC on", gap, km_html_instant(filter->since_ms).text);
    km_buffer_add_text(out, ".\n");
}

static void draw_title(km_buffer *out, const km_report *page) {
    const km_coverage *coverage = &page->search.coverage;
    bool is_one_day = coverage->first_ms / KM_DAY_MS == coverage->last_ms / KM_DAY_MS;
    bool is_filtered = !km_filter_is_empty(&page->search.filter);
    km_buffer_format(out, "<body%s><header><h1>keymoat <span>report</span></h1><p>%s",
                     is_one_day ? " class=one-day" : "", km_html_many(coverage->records, "record").text);
    if (coverage->records > 0 && !is_filtered)
        km_buffer_format(out, " of %s", km_html_many(page->runs.runs.offered, "run").text);
    if (coverage->records > 0)
        km_buffer_format(out, ", %s to %s UTC", km_html_instant(coverage->first_ms).text,
                         is_one_day ? km_instant_format(coverage->last_ms).clock
                                    : km_html_instant(coverage->last_ms).text);
    km_buffer_add_text(out, "<nav><a href=#keys>Keys</a> <a href=#alerts>Alerts</a> <a href=#runs>Runs</a> "
                            "<a href=#chain>Chain</a> <a href=#records>Records</a></nav></header><main>\n");
    if (is_filtered)
        draw_filter(out, &page->search.filter, coverage);
    if (coverage->forgotten > 0)
        km_buffer_format(
            out,
            "<p class=omitted>Too many requests were open at once. %s could not be tied to their "
            "ends, so their bytes are not counted, and a late refusal counts apart.\n",
            km_html_count(coverage->forgotten).text);
}

static void draw_table(km_buffer *out, const km_sample *table) {
    km_buffer_add_text(out, "<section id=records><h2>Records</h2>");
    km_sample_add_omissions(out, table, "records");
    km_buffer_add_text(out,
                       "<div id=filter role=search hidden><label>Text <input type=search id=by-text></label>"
                       "<label>Decision <select id=by-decision></select></label>"
                       "<label>Kind <select id=by-kind></select></label>"
                       "<label>Run <select id=by-run></select></label><output id=shown></output></div>\n"
                       "<table class=records>" KM_HTML_RECORD_HEAD "<tbody id=rows>\n");
    km_sample_add_kept(out, table);
    km_buffer_add_text(out, "</table></section>\n");
}

static void draw_sections(km_buffer *out, km_report *page) {
    km_buffer_add_text(out, "<div class=cards>");
    km_report_totals_draw(out, &page->totals);
    km_chain_check_draw_card(out, page->chain);
    km_buffer_add_text(out, "</div>\n");
    if (km_chain_check_is_urgent(page->chain))
        km_chain_check_draw(out, page->chain);
    km_chart_draw(out, &page->chart);
    km_hosts_draw(out, page->tally);
    km_keys_draw(out, page->tally);
    km_report_alerts_draw(out, &page->runs);
    km_report_runs_draw(out, &page->runs);
    if (!km_chain_check_is_urgent(page->chain))
        km_chain_check_draw(out, page->chain);
    draw_table(out, &page->table);
}

KM_RESULT km_report_draw(km_report *page, bool allows_open, km_buffer *out, km_report_facts *facts,
                         km_error *err) {
    km_search_finish(&page->search);
    *err = page->err;
    KM_TRY(page->status);
    *facts = (km_report_facts){page->search.coverage.records, page->search.coverage.matches,
                               km_chain_check_finish(page->chain, allows_open)};
    KM_TRY(draw_head(out, err));
    draw_title(out, page);
    draw_sections(out, page);
    km_buffer_format(out,
                     "</main><footer>Made by keymoat " KM_VERSION
                     ". Text in <code>this type</code> is from the "
                     "log, and may be an attacker's.</footer>\n<script>%s</script></body></html>\n",
                     km_report_script);
    return KM_OK;
}

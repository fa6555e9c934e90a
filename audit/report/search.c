#include "audit/report/search.h"

#include <inttypes.h>

#include "audit/progress.h"
#include "base/text.h"

#define SERVERS_OWN_TASK "(serve)"

static void on_settled(void *user, const km_passage *passage) {
    km_view *view = ((km_search *)user)->view;
    if (passage->is_wanted && view->settle != NULL)
        view->settle(view, passage);
}

void km_search_begin(km_search *search) {
    search->passages = km_passages_new(on_settled, search);
    search->glancer = km_glancer_new();
}

void km_search_finish(km_search *search) {
    search->coverage.forgotten = km_passages_forgotten(search->passages);
    km_passages_free(search->passages);
    km_glancer_free(search->glancer);
    km_buffer_drop(&search->refused_run);
    search->view->finish(search->view, &search->coverage);
}

static void count(km_coverage *coverage, const km_event *event) {
    coverage->first_ms =
        coverage->records++ == 0 ? event->time_ms : KM_MIN(coverage->first_ms, event->time_ms);
    coverage->last_ms = KM_MAX(coverage->last_ms, event->time_ms);
}

static bool is_milestone(const km_event *event) {
    return km_slice_is(event->kind, "run") || km_slice_is(event->kind, "reload") ||
           km_slice_is(event->kind, "exit");
}

/* What is escalated may yet be allowed or denied, by a record that doesn't say what it was. */
static bool may_be_wanted(const km_filter *filter, const km_event *event) {
    return (km_filter_wants_decision(filter, event) || km_slice_is(event->decision, "escalate")) &&
           km_filter_wants_subject(filter, event);
}

static bool can_pass_over(km_search *search, km_slice line) {
    km_event glimpse;
    if (search->parses_all || km_filter_is_empty(&search->filter) ||
        !km_glance(search->glancer, line, &glimpse) || is_milestone(&glimpse) ||
        km_slice_is(glimpse.kind, "alert") || may_be_wanted(&search->filter, &glimpse) ||
        km_passages_may_await(search->passages, &glimpse))
        return false;
    count(&search->coverage, &glimpse);
    return true;
}

static void complain(km_search *search, const char *path, uint64_t line, const char *fault) {
    search->coverage.damaged++;
    if (search->complaints == NULL)
        return;
    KM_AUTO(km_buffer_drop) km_buffer name = {0};
    km_text_add_printable(&name, km_slice_of(path));
    km_progress_hide();
    fprintf(search->complaints, "keymoat: %s:%" PRIu64 ": %s\n", km_buffer_text(&name), line, fault);
}

static void note_milestone(km_search *search, const km_event *event) {
    if (km_slice_is(event->kind, "exit"))
        km_passages_end_run(search->passages, event->run);
    if (search->view->note_milestone != NULL && km_filter_wants_run(&search->filter, event))
        search->view->note_milestone(search->view, event);
}

/* A refusal ends its passage at once, and a tripwire's alert comes right behind it. */
static bool is_alert_of_refusal(const km_search *search, const km_event *event) {
    return search->refused_req > 0 && km_slice_is(event->kind, "alert") &&
           km_event_count(event, "req") == search->refused_req &&
           km_slice_eq(event->run, km_buffer_slice(&search->refused_run));
}

static void note_refusal(km_search *search, const km_event *event) {
    search->refused_req = km_event_count(event, "req");
    km_buffer_clear(&search->refused_run);
    km_buffer_add(&search->refused_run, event->run);
}

static void offer(km_search *search, km_event *event) {
    km_passage *passage = km_passages_carry_on(search->passages, event);
    event->is_sequel = passage != NULL;
    bool follows_match = is_alert_of_refusal(search, event);
    if (passage == NULL && !follows_match && !may_be_wanted(&search->filter, event))
        return;
    if (passage == NULL)
        passage = km_passages_open(search->passages, event);
    event->passage = passage;
    bool is_wanted = follows_match || km_filter_wants_decision(&search->filter, event) ||
                     (passage != NULL && passage->is_wanted);
    search->coverage.matches += is_wanted;
    if (passage != NULL)
        passage->is_wanted = is_wanted;
    if (is_wanted && km_slice_is(event->decision, "deny"))
        note_refusal(search, event);
    if (is_wanted && search->view->show != NULL)
        search->view->show(search->view, event);
    if (passage != NULL)
        km_passages_release(search->passages, passage);
}

void km_search_take(km_search *search, km_log_reader *reader, const char *path, km_log_entry *entry) {
    if (can_pass_over(search, entry->bytes))
        return;
    km_log_reader_parse(reader, entry);
    km_event event;
    const char *fault = km_event_read(entry, &event);
    if (fault != NULL) {
        complain(search, path, entry->line, fault);
        return;
    }
    count(&search->coverage, &event);
    if (is_milestone(&event))
        note_milestone(search, &event);
    offer(search, &event);
}

void km_latest_take(km_latest *latest, km_log_reader *reader, km_log_entry *entry) {
    if (latest->glancer == NULL)
        latest->glancer = km_glancer_new();
    km_event event;
    if (!km_glance(latest->glancer, entry->bytes, &event)) {
        km_log_reader_parse(reader, entry);
        if (km_event_read(entry, &event) != NULL)
            return;
    }
    bool is_start = km_slice_is(event.kind, "run");
    if (km_slice_is(event.task, SERVERS_OWN_TASK) ||
        (is_start == latest->has_start ? event.time_ms < latest->time_ms : latest->has_start))
        return;
    latest->time_ms = event.time_ms;
    latest->has_start = is_start;
    km_buffer_clear(&latest->run);
    km_buffer_add(&latest->run, event.run);
}

void km_latest_drop(km_latest *latest) {
    km_buffer_drop(&latest->run);
    if (latest->glancer != NULL)
        km_glancer_free(latest->glancer);
}

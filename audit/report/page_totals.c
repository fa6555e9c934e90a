#include "audit/report/page_totals.h"

#include "audit/report/html.h"

void km_report_totals_show(km_report_totals *totals, const km_event *event) {
    if (km_slice_is(event->kind, "alert")) {
        totals->alerts++;
        totals->tripwires += km_slice_is(km_event_text(event, "signal"), "tripwire");
        totals->kills += km_slice_is(km_event_text(event, "action"), "kill");
        totals->freezes += km_slice_is(km_event_text(event, "action"), "freeze");
    }
    if (!km_slice_is(event->decision, "deny") || event->passage != NULL)
        return;
    totals->refused_lookups += km_slice_is(event->kind, "dns");
    totals->refused_commands += km_slice_is(event->kind, "exec");
    totals->refused_calls +=
        km_slice_is(event->kind, "syscall") && !json_is_true(km_event_field(event, "probe"));
    if (km_slice_is(event->kind, "connect"))
        km_add_up(&totals->refused_connections, KM_MAX(km_event_count(event, "count"), 1));
}

void km_report_totals_settle(km_report_totals *totals, const km_passage *passage) {
    bool is_relay = km_slice_is(passage->kind, "connect"), is_exec = km_slice_is(passage->kind, "exec");
    if (passage->fate == KM_FATE_HELD) {
        totals->unanswered++;
    } else if (passage->fate == KM_FATE_STOPPED) {
        km_add_up(is_exec    ? &totals->refused_commands
                  : is_relay ? &totals->refused_connections
                             : &totals->requests.stopped,
                  1);
    } else if (!is_exec) {
        (is_relay ? &totals->relays : &totals->requests)->passed++;
        totals->with_keys += passage->secret_count > 0;
        km_add_up(&totals->sent, passage->sent);
        km_add_up(&totals->received, passage->received);
    }
}

typedef struct {
    uint64_t count;
    const char *noun;
} part;

/* The first part that there is makes the headline, and the others begin the paragraph below it. */
static bool draw_parts(km_buffer *out, const part *parts, size_t count, const char *none) {
    size_t drawn = 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].count == 0)
            continue;
        km_buffer_format(out, "%s%s%s",
                         drawn == 0   ? "<strong>"
                         : drawn == 1 ? "Also "
                                      : ", ",
                         km_html_many(parts[i].count, parts[i].noun).text, drawn == 0 ? "</strong><p>" : "");
        drawn++;
    }
    if (drawn == 0)
        km_buffer_format(out, "<strong>%s</strong><p>", none);
    km_buffer_add_text(out, drawn > 1 ? ". " : "");
    return drawn > 0;
}

static void draw_left(km_buffer *out, const km_report_totals *totals) {
    const part parts[] = {{totals->requests.passed, "request"},
                          {totals->relays.passed, "relayed connection"}};
    km_buffer_add_text(out, "<a class=card id=left href=#requests><h2>What left</h2>");
    if (draw_parts(out, parts, KM_COUNT(parts), "None on record"))
        km_buffer_format(out, "%s sent and %s received. %s carried a key.", km_html_size(totals->sent).text,
                         km_html_size(totals->received).text, km_html_count(totals->with_keys).text);
    km_buffer_add_text(out, "</p></a>\n");
}

static void draw_stopped(km_buffer *out, const km_report_totals *totals) {
    const part parts[] = {{totals->requests.stopped, "request"},
                          {totals->refused_commands, "command"},
                          {totals->refused_calls, "system call"},
                          {totals->refused_connections, "connection"},
                          {totals->refused_lookups, "lookup"}};
    km_buffer_add_text(out, "<a class=card id=stopped href=#refused><h2>What was stopped</h2>");
    draw_parts(out, parts, KM_COUNT(parts), "None on record");
    if (totals->unanswered > 0)
        km_buffer_format(out, "%s had no answer.", km_html_many(totals->unanswered, "escalation").text);
    km_buffer_add_text(out, "</p></a>\n");
}

static void draw_alerts(km_buffer *out, const km_report_totals *totals) {
    km_buffer_format(out, "<a class=\"card%s\" id=alarms href=#alerts><h2>Alerts</h2>",
                     totals->alerts > 0 ? " is-bad" : "");
    draw_parts(out, &(part){totals->alerts, "alert"}, 1, "None on record");
    if (totals->tripwires > 0)
        km_buffer_format(out, "A key was aimed at a wrong host %s. ",
                         totals->tripwires == 1 ? "once" : km_html_many(totals->tripwires, "time").text);
    if (totals->kills > 0)
        km_buffer_format(out, "%s killed a run. ", km_html_count(totals->kills).text);
    if (totals->freezes > 0)
        km_buffer_format(out, "%s froze a run.", km_html_count(totals->freezes).text);
    km_buffer_add_text(out, "</p></a>\n");
}

void km_report_totals_draw(km_buffer *out, const km_report_totals *totals) {
    draw_left(out, totals);
    draw_stopped(out, totals);
    draw_alerts(out, totals);
}

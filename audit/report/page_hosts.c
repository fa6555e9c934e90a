#include "audit/report/page_hosts.h"

#include <stdlib.h>

#include "audit/report/html.h"
#include "base/memory.h"

enum { HOSTS_IN_VIEW = 6, MAX_HOSTS = 60, MAX_USES = 60, MAX_UNUSED_KEYS = 20 };

typedef struct {
    const char *id, *title, *tone;
    bool (*includes)(const km_tally_row *row);
    uint64_t (*measure)(const km_tally_row *row);
    km_html (*format)(uint64_t amount);
} ranking;

static uint64_t requests_of(const km_tally_row *row) {
    return row->requests.passed;
}

static uint64_t bytes_of(const km_tally_row *row) {
    return row->sent;
}

/* One attempt is refused as a lookup, as a connection and as a request: the last that there is counts. */
static uint64_t refusals_of(const km_tally_row *row) {
    return row->requests.stopped > 0      ? row->requests.stopped
           : row->connections.stopped > 0 ? row->connections.stopped
                                          : row->lookups.stopped;
}

static bool was_reached(const km_tally_row *row) {
    return row->requests.passed > 0 || row->sent > 0 || row->received > 0 ||
           (row->connections.passed > 0 && row->requests.stopped == 0);
}

static bool was_refused(const km_tally_row *row) {
    return refusals_of(row) > 0;
}

static int compare_hosts(const void *first, const void *second, void *user) {
    const km_tally_row *a = *(const km_tally_row *const *)first, *b = *(const km_tally_row *const *)second;
    const ranking *by = user;
    if (by->measure == refusals_of && (a->tripwires > 0) != (b->tripwires > 0))
        return a->tripwires > 0 ? -1 : 1;
    if (by->measure(a) != by->measure(b))
        return by->measure(a) > by->measure(b) ? -1 : 1;
    return (a->first_ms > b->first_ms) - (a->first_ms < b->first_ms);
}

static const char *remark_on(const km_tally_row *row, const ranking *by) {
    if (by->measure != refusals_of)
        return row->requests.passed == 0 ? " <span class=tag>connections</span>" : "";
    if (row->tripwires > 0)
        return " <span class=\"tag bad\">tripwire</span>";
    return row->requests.stopped > 0      ? ""
           : row->connections.stopped > 0 ? " <span class=tag>connections</span>"
                                          : " <span class=tag>lookups</span>";
}

static void draw_hosts(km_buffer *out, const ranking *by, const km_tally_row **rows, size_t count) {
    uint64_t most = 0, rest = 0;
    for (size_t i = 0; i < count; i++)
        most = KM_MAX(most, by->measure(rows[i]));
    km_buffer_add_text(out, "<ul class=ranking>");
    for (size_t i = 0; i < KM_MIN(count, MAX_HOSTS); i++) {
        if (i == HOSTS_IN_VIEW)
            km_buffer_format(out, "</ul><details><summary>%s</summary><ul class=ranking>",
                             km_html_many(KM_MIN(count, MAX_HOSTS) - i, "more host").text);
        km_buffer_format(out, "<li><span>%s%s</span><b>%s</b>", km_html_name(rows[i]->host).text,
                         remark_on(rows[i], by), by->format(by->measure(rows[i])).text);
        km_html_add_bar(out, by->tone, by->measure(rows[i]), most);
    }
    km_buffer_add_text(out, count > HOSTS_IN_VIEW ? "</ul></details>\n" : "</ul>\n");
    for (size_t i = MAX_HOSTS; i < count; i++)
        km_add_up(&rest, by->measure(rows[i]));
    if (count > MAX_HOSTS)
        km_buffer_format(out, "<p class=omitted>Left out: %s, with %s in all.",
                         km_html_many(count - MAX_HOSTS, "more host").text, by->format(rest).text);
}

static void draw_ranking(km_buffer *out, const ranking *by, const km_tally_row *const *all,
                         size_t all_count) {
    KM_AUTO(km_free_drop) const km_tally_row **rows = km_resize(NULL, all_count + 1, sizeof(km_tally_row *));
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++)
        if (!all[i]->is_overflow && by->includes(all[i]))
            rows[count++] = all[i];
    qsort_r(rows, count, sizeof(km_tally_row *), compare_hosts, (void *)by);
    km_buffer_format(out, "<section id=%s><h2>%s</h2>", by->id, by->title);
    const km_tally_row *last = all_count > 0 ? all[all_count - 1] : NULL;
    bool has_overflow = last != NULL && last->is_overflow && by->includes(last);
    if (count > 0)
        draw_hosts(out, by, rows, count);
    else if (!has_overflow)
        km_buffer_add_text(out, "<p class=none>None.");
    if (has_overflow)
        km_buffer_format(
            out,
            "<p class=omitted>There were too many hosts to tell apart. Later ones, with %s in all, "
            "are not ranked, and may be busier than these.",
            by->format(by->measure(last)).text);
    km_buffer_add_text(out, "</section>\n");
}

void km_hosts_draw(km_buffer *out, km_tally *tally) {
    static const ranking rankings[] = {
        {"requests", "Hosts by requests", "passed", was_reached, requests_of, km_html_count},
        {"bytes", "Hosts by bytes sent", "passed", was_reached, bytes_of, km_html_size},
        {"refused", "Hosts by refusals", "stopped", was_refused, refusals_of, km_html_count}};
    size_t count = 0;
    const km_tally_row *const *rows = km_tally_rows(tally, KM_BY_HOST, &count);
    km_buffer_add_text(out, "<div class=thirds>");
    for (size_t i = 0; i < KM_COUNT(rankings); i++)
        draw_ranking(out, &rankings[i], rows, count);
    km_buffer_add_text(out, "</div>\n");
}

static void draw_use(km_buffer *out, const km_tally_row *use) {
    if (use->is_overflow)
        km_buffer_add_text(out, "<tr><td colspan=3>others, too many to tell apart");
    else
        km_buffer_format(out, "<tr><td class=key>%s<td>%s<td class=wide>%s", km_html_name(use->secret).text,
                         km_html_name(use->host).text, km_html_name(use->task).text);
    km_buffer_format(out, "<td class=n>%s<td class=\"n wide\">%s<td class=n>%s%s\n",
                     km_html_count(use->requests.passed).text, km_html_size(use->sent).text,
                     use->tripwires > 0 ? "<span class=\"tag bad\">tripwire</span> " : "",
                     km_html_count(KM_MAX(use->requests.stopped, use->tripwires)).text);
}

/* Where a key did go comes before where it was only aimed, of which a sandbox can make any number. */
static void draw_uses(km_buffer *out, const km_tally_row *const *uses, size_t count) {
    km_buffer_add_text(out,
                       "<table><thead><tr><th>Key<th>Host<th class=wide>Task<th class=n>Requests sent<th "
                       "class=\"n wide\">Bytes sent<th class=n>Stopped</thead>\n");
    size_t shown = 0;
    km_outcomes rest = {0};
    for (size_t i = 0; i < 2 * count; i++) {
        const km_tally_row *use = uses[i % count];
        if ((use->requests.passed > 0) != (i < count))
            continue;
        if (shown++ < MAX_USES) {
            draw_use(out, use);
        } else {
            rest.passed += use->requests.passed;
            rest.stopped += KM_MAX(use->requests.stopped, use->tripwires);
        }
    }
    km_buffer_add_text(out, "</table>");
    if (count > MAX_USES)
        km_buffer_format(out, "<p class=omitted>Left out: %s, with %s sent and %s stopped.",
                         km_html_many(count - MAX_USES, "more row").text,
                         km_html_many(rest.passed, "request").text, km_html_count(rest.stopped).text);
}

static size_t draw_unused(km_buffer *out, const km_tally_row *const *keys, size_t count) {
    size_t unused = 0;
    for (size_t i = 0; i < count; i++)
        if (!keys[i]->is_overflow && keys[i]->requests.passed == 0 && unused++ < MAX_UNUSED_KEYS)
            km_buffer_format(out, "%s%s",
                             unused == 1 ? "<p class=note>Not sent in any of these records: " : ", ",
                             km_html_name(keys[i]->secret).text);
    if (unused > MAX_UNUSED_KEYS)
        km_buffer_format(out, " and %s more", km_html_count(unused - MAX_UNUSED_KEYS).text);
    return unused;
}

void km_keys_draw(km_buffer *out, km_tally *tally) {
    size_t use_count = 0, key_count = 0;
    const km_tally_row *const *uses = km_tally_rows(tally, KM_BY_USE, &use_count);
    const km_tally_row *const *keys = km_tally_rows(tally, KM_BY_SECRET, &key_count);
    km_buffer_add_text(out, "<section id=keys><h2>Key use</h2>");
    if (use_count > 0)
        draw_uses(out, uses, use_count);
    if (draw_unused(out, keys, key_count) + use_count == 0)
        km_buffer_add_text(out, "<p class=none>None.");
    km_buffer_add_text(out, "</section>\n");
}

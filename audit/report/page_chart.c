#include "audit/report/page_chart.h"

#include "audit/report/html.h"
#include "audit/report/instant.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE };
enum { MAX_LULL_COLUMNS = 48, BREAK_COLUMNS = 3, MIN_COLUMNS = 24, LABEL_PERCENT = 23 };
/* In pixels, from the top. */
enum {
    ALERTS_Y = 12,
    AXIS_Y = 92,
    ALLOWED_HEIGHT = 72,
    DENIED_HEIGHT = 44,
    LABELS_Y = 156,
    LEAST_HEIGHT = 3
};

/* Each is a multiple of the one before, so that columns merge exactly. */
static uint64_t width_ms(size_t scale) {
    static const uint64_t widths[] = {
        10,         50,          100,         500,  SECOND,   5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE,
        5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR,   12 * HOUR,   KM_DAY_MS};
    size_t last = KM_COUNT(widths) - 1;
    return scale <= last ? widths[scale] : widths[last] << (scale - last);
}

static uint64_t lull_before(const km_chart *chart, size_t i) {
    return i > 0 ? (chart->columns[i].start_ms - chart->columns[i - 1].start_ms) / width_ms(chart->scale) - 1
                 : 0;
}

static size_t room_before(const km_chart *chart, size_t i) {
    uint64_t lull = lull_before(chart, i);
    return lull > MAX_LULL_COLUMNS ? BREAK_COLUMNS : (size_t)lull;
}

static size_t room_needed(const km_chart *chart) {
    size_t room = chart->count;
    for (size_t i = 0; i < chart->count; i++)
        room += room_before(chart, i);
    return room;
}

static void add_to(km_chart *chart, km_chart_column more) {
    more.start_ms -= more.start_ms % width_ms(chart->scale);
    size_t i = chart->count;
    while (i > 0 && chart->columns[i - 1].start_ms >= more.start_ms)
        i--;
    km_chart_column *column = &chart->columns[i];
    if (i == chart->count || column->start_ms != more.start_ms) {
        memmove(column + 1, column, (chart->count++ - i) * sizeof *column);
        *column = (km_chart_column){.start_ms = more.start_ms};
    }
    column->allowed += more.allowed;
    column->denied += more.denied;
    column->alerts += more.alerts;
}

static void widen(km_chart *chart) {
    km_chart wider = {.scale = chart->scale + 1};
    for (size_t i = 0; i < chart->count; i++)
        add_to(&wider, chart->columns[i]);
    *chart = wider;
}

void km_chart_count(km_chart *chart, const km_event *event) {
    km_chart_column one = {event->time_ms, km_slice_is(event->decision, "allow"),
                           km_slice_is(event->decision, "deny"), km_slice_is(event->kind, "alert")};
    if (one.allowed + one.denied + one.alerts == 0 || json_is_true(km_event_field(event, "probe")))
        return;
    size_t count = chart->count;
    add_to(chart, one);
    if (chart->count > count)
        while (room_needed(chart) > KM_CHART_MAX_COLUMNS)
            widen(chart);
}

typedef struct {
    const km_chart *chart;
    km_chart_column total, most;
    double step; /* a column's share of the width, in percent */
    bool has_break;
} layout;

static layout lay_out(const km_chart *chart) {
    layout plan = {.chart = chart, .step = 100.0 / (double)KM_MAX(room_needed(chart), MIN_COLUMNS)};
    for (size_t i = 0; i < chart->count; i++) {
        const km_chart_column *each = &chart->columns[i];
        plan.total.allowed += each->allowed;
        plan.total.denied += each->denied;
        plan.total.alerts += each->alerts;
        plan.most.allowed = KM_MAX(plan.most.allowed, each->allowed);
        plan.most.denied = KM_MAX(plan.most.denied, each->denied);
        plan.has_break |= lull_before(chart, i) > MAX_LULL_COLUMNS;
    }
    return plan;
}

/* As exact as the columns are. */
static km_html time_of(const km_chart *chart, size_t i) {
    km_instant_text time = km_instant_format(chart->columns[i].start_ms);
    uint64_t width = width_ms(chart->scale);
    km_html label;
    if (width < SECOND)
        snprintf(label.text, sizeof label.text, "%s.%02u", time.clock, time.ms / 10);
    else
        snprintf(label.text, sizeof label.text, "%.*s", width < MINUTE ? 8 : 5, time.clock);
    if (chart->columns[0].start_ms / KM_DAY_MS == chart->columns[chart->count - 1].start_ms / KM_DAY_MS)
        return label;
    km_html dated;
    snprintf(dated.text, sizeof dated.text, "%s %s", time.date, width < KM_DAY_MS ? label.text : "");
    return dated;
}

/* Both halves have one scale, but nothing is too small to see. */
static int height_of(const layout *plan, uint64_t count) {
    double per_pixel =
        KM_MAX((double)plan->most.allowed / ALLOWED_HEIGHT, (double)plan->most.denied / DENIED_HEIGHT);
    return count > 0 ? KM_MAX((int)((double)count / per_pixel), LEAST_HEIGHT) : 0;
}

static void draw_bar(km_buffer *out, const char *tone, double x, double step, int y, int height) {
    if (height > 0)
        km_buffer_format(out, "<rect class=%s x=\"%.2f%%\" width=\"%.2f%%\" y=\"%d\" height=\"%d\"/>", tone,
                         x + step * 0.1, step * 0.8, y, height);
}

static void draw_column(km_buffer *out, const layout *plan, size_t i, double x) {
    const km_chart_column *column = &plan->chart->columns[i];
    int up = height_of(plan, column->allowed);
    km_buffer_format(out, "<g><title>%s: %s allowed, %s denied, %s</title>", time_of(plan->chart, i).text,
                     km_html_count(column->allowed).text, km_html_count(column->denied).text,
                     km_html_many(column->alerts, "alert").text);
    draw_bar(out, "passed", x, plan->step, AXIS_Y - 1 - up, up);
    draw_bar(out, "stopped", x, plan->step, AXIS_Y + 1, height_of(plan, column->denied));
    if (column->alerts > 0)
        km_buffer_format(out, "<text class=mark x=\"%.2f%%\" y=\"%d\">&#9660;</text>", x + plan->step / 2,
                         ALERTS_Y);
    km_buffer_add_text(out, "</g>\n");
}

/* Those between the first and the last keep clear of each other, and a narrow page drops them. */
static void draw_label(km_buffer *out, const layout *plan, size_t i, double x, double *free_from) {
    bool is_at_right = x > 100 - LABEL_PERCENT;
    if (is_at_right ? i + 1 < plan->chart->count : x < *free_from)
        return;
    const char *kind = i == 0 ? "first" : is_at_right ? "last" : "between";
    double at = i == 0 ? 0 : is_at_right ? x + plan->step : x + plan->step / 2;
    km_buffer_format(out, "<text class=%s x=\"%.2f%%\" y=\"%d\">%s</text>", kind, at, LABELS_Y,
                     time_of(plan->chart, i).text);
    *free_from = x + LABEL_PERCENT;
}

static void draw_plot(km_buffer *out, const layout *plan) {
    km_buffer_format(out,
                     "<svg class=chart role=img aria-label=\"Decisions over time. The table below has the "
                     "figures.\"><line x2=\"100%%\" y1=\"%d\" y2=\"%d\"/>\n",
                     AXIS_Y, AXIS_Y);
    double x = 0, free_from = 0;
    for (size_t i = 0; i < plan->chart->count; i++) {
        x += plan->step * ((double)room_before(plan->chart, i) + (i > 0));
        double lull = x - plan->step * BREAK_COLUMNS / 2;
        if (lull_before(plan->chart, i) > MAX_LULL_COLUMNS)
            km_buffer_format(out, "<line class=lull x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%d\" y2=\"%d\"/>", lull,
                             lull, AXIS_Y - ALLOWED_HEIGHT, AXIS_Y + DENIED_HEIGHT);
        draw_column(out, plan, i, x);
        draw_label(out, plan, i, x, &free_from);
    }
    km_buffer_add_text(out, "</svg>\n");
}

static void draw_figures(km_buffer *out, const layout *plan) {
    const km_chart *chart = plan->chart;
    km_buffer_format(out,
                     "<details><summary>A column is %s.%s Show the figures</summary>"
                     "<p>A decision is on a lookup, connection, request, command or system call, so one "
                     "attempt may take several.<table><thead><tr><th>From, UTC<th class=n>Allowed"
                     "<th class=n>Denied<th class=n>Alerts</thead>\n",
                     km_html_duration(width_ms(chart->scale)).text,
                     plan->has_break ? " A dashed line skips a long lull." : "");
    for (size_t i = 0; i < chart->count; i++)
        km_buffer_format(out, "<tr><td>%s<td class=n>%s<td class=n>%s<td class=n>%s\n",
                         time_of(chart, i).text, km_html_count(chart->columns[i].allowed).text,
                         km_html_count(chart->columns[i].denied).text,
                         km_html_count(chart->columns[i].alerts).text);
    km_buffer_add_text(out, "</table></details>");
}

void km_chart_draw(km_buffer *out, const km_chart *chart) {
    km_buffer_add_text(out, "<section id=time><header><h2>Decisions over time</h2>");
    if (chart->count == 0) {
        km_buffer_add_text(out, "</header><p class=none>None.</section>\n");
        return;
    }
    layout plan = lay_out(chart);
    km_buffer_format(
        out,
        "<ul class=legend><li class=passed>%s allowed, above (peak %s)<li class=stopped>%s denied, "
        "below (peak %s)<li class=mark>%s</ul></header>",
        km_html_count(plan.total.allowed).text, km_html_count(plan.most.allowed).text,
        km_html_count(plan.total.denied).text, km_html_count(plan.most.denied).text,
        km_html_many(plan.total.alerts, "alert").text);
    draw_plot(out, &plan);
    draw_figures(out, &plan);
    km_buffer_add_text(out, "</section>\n");
}

#include "audit/report/page_usage.h"

#include "audit/report/html.h"

static km_html processors(uint64_t thousandths) {
    km_html figure;
    snprintf(figure.text, sizeof figure.text, "%.2f", (double)thousandths / 1000);
    return figure;
}

static const struct {
    const char *label;
    const char *field; /* of a `usage` or `exit` record */
    km_html (*format)(uint64_t amount);
} measures[KM_CAP_COUNT] = {
    [KM_CAP_WALL] = {"Time", "ms", km_html_duration},
    [KM_CAP_CPU_TIME] = {"Processor time", "cpu_ms", km_html_duration},
    [KM_CAP_CPUS] = {"Mean processors", NULL, processors},
    [KM_CAP_MEMORY] = {"Memory", "memory_peak", km_html_size},
    [KM_CAP_PROCESSES] = {"Processes", "processes_peak", km_html_count},
    [KM_CAP_DISK] = {"Disk", "disk", km_html_size},
    [KM_CAP_REQUESTS] = {"Requests allowed", NULL, km_html_count},
    [KM_CAP_UPLOAD] = {"Upload (bodies)", "sent", km_html_size},
    [KM_CAP_LOG] = {"Log, a day", NULL, km_html_size},
};

static km_cap cap_called(km_slice name) {
    km_cap cap = 0;
    while (cap < KM_CAP_COUNT && !km_slice_is(name, km_cap_name(cap)))
        cap++;
    return cap;
}

static void set_cap(km_gauges *run, km_cap cap, km_slice amount, bool is_default) {
    uint64_t value = 0;
    km_error err;
    bool is_valid =
        cap < KM_CAP_COUNT && amount.len > 0 && !km_failed(km_cap_parse(cap, amount, &value, &err));
    if (cap < KM_CAP_COUNT) {
        run->gauges[cap].cap = is_valid ? value : 0;
        run->gauges[cap].is_default = is_default;
    }
}

/* Such as cap:memory=2G. */
static void note_control(km_gauges *run, km_slice control) {
    km_slice source = km_slice_cut(&control, ':');
    km_cap cap = cap_called(km_slice_cut(&control, '='));
    if (km_slice_has_word(KM_SLICE("cap default rlimit"), source))
        set_cap(run, cap, control, !km_slice_is(source, "cap"));
}

static void note_caps(km_gauges *run, const km_event *event) {
    const json_t *controls = km_event_field(event, "controls"), *caps = km_event_field(event, "caps");
    for (size_t i = 0; i < json_array_size(controls); i++)
        note_control(run, km_value_text(json_array_get(controls, i)));
    for (km_cap cap = KM_CAP_DISK + 1; cap < KM_CAP_COUNT && caps != NULL; cap++)
        set_cap(run, cap, km_value_text(json_object_get(caps, km_cap_name(cap))), false);
}

static void note_figures(km_gauges *run, const km_event *event) {
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++) {
        if (measures[cap].field == NULL || !json_is_number(km_event_field(event, measures[cap].field)))
            continue;
        run->gauges[cap].used = KM_MAX(run->gauges[cap].used, km_event_count(event, measures[cap].field));
        run->gauges[cap].is_measured = true;
    }
    const struct km_gauge *wall = &run->gauges[KM_CAP_WALL], *cpu = &run->gauges[KM_CAP_CPU_TIME];
    struct km_gauge *average = &run->gauges[KM_CAP_CPUS];
    average->is_measured = average->cap > 0 && cpu->is_measured && wall->used > 0;
    average->used = average->is_measured ? cpu->used * 1000 / wall->used : 0;
}

/* As the cap counts them: a relayed connection is one, and so is whatever an approval lets through. */
static bool is_allowed_request(const km_event *event) {
    if (!km_slice_is(event->decision, "allow"))
        return false;
    if (km_slice_is(event->kind, "connect"))
        return km_slice_has_word(KM_SLICE("tcp tls"), km_event_text(event, "protocol"));
    return km_slice_is(event->kind, "request") ||
           (km_slice_is(event->kind, "approval") && km_event_field(event, "conn") != NULL);
}

void km_gauges_note(km_gauges *run, const km_event *event) {
    if (km_slice_is(event->kind, "run") || km_slice_is(event->kind, "reload")) {
        note_caps(run, event);
        run->gauges[KM_CAP_REQUESTS].is_measured |= km_slice_is(event->kind, "run");
    } else if (km_slice_is(event->kind, "usage") || km_slice_is(event->kind, "exit")) {
        note_figures(run, event);
    } else if (km_slice_is(event->kind, "cap")) {
        km_cap cap = cap_called(km_event_text(event, "cap"));
        if (cap < KM_CAP_COUNT && !km_slice_is(km_event_text(event, "action"), "skip"))
            run->gauges[cap].was_reached = true;
    } else {
        run->gauges[KM_CAP_REQUESTS].used += is_allowed_request(event);
    }
}

bool km_gauges_have_reached_cap(const km_gauges *run) {
    bool has = false;
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        has |= run->gauges[cap].was_reached;
    return has;
}

static void draw_gauge(km_buffer *out, km_cap cap, const struct km_gauge *gauge) {
    km_buffer_format(out, "<li><span>%s%s</span><span><b>%s</b>", measures[cap].label,
                     gauge->was_reached ? " <span class=\"tag bad\">cap reached</span>" : "",
                     gauge->is_measured ? measures[cap].format(gauge->used).text : "unknown");
    if (gauge->cap == 0) {
        km_buffer_add_text(out, "</span>");
        return;
    }
    km_buffer_format(out, " of %s%s</span>", measures[cap].format(gauge->cap).text,
                     gauge->is_default ? " (default)" : "");
    if (gauge->is_measured || gauge->was_reached)
        km_html_add_bar(out, gauge->was_reached ? "stopped" : "passed",
                        gauge->was_reached ? gauge->cap : gauge->used, gauge->cap);
}

void km_gauges_draw(km_buffer *out, const km_gauges *run) {
    km_buffer_add_text(out, "<ul class=\"gauges ranking\">");
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++) {
        const struct km_gauge *gauge = &run->gauges[cap];
        if (gauge->is_measured || gauge->cap > 0 || gauge->was_reached)
            draw_gauge(out, cap, gauge);
    }
    km_buffer_add_text(out, "</ul>");
}

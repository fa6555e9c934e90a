#include "proxy/notify_message.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "audit/format.h"
#include "audit/redact.h"
#include "base/text.h"
#include "rules/amount.h"

enum { FORMAT_VERSION = 1, MAX_REASON_BYTES = 600 };

static bool is_inert(char byte) {
    return isalnum((uint8_t)byte) || km_slice_has(KM_SLICE(" !\"$%'()*+,-./:;=?[]_{|}~"), byte);
}

/* A chat service that fetched a link's preview would carry the sandbox's data out for it. */
static bool may_begin_link(km_slice rest) {
    return km_slice_starts(rest, KM_SLICE("://")) ||
           (rest.len > 1 && rest.ptr[0] == '.' && isalnum((uint8_t)rest.ptr[1]));
}

void km_notify_add_inert(km_buffer *out, km_slice text) {
    km_buffer_add_byte(out, '`');
    for (; text.len > 0; text = km_slice_skip(text, 1)) {
        if (may_begin_link(text))
            km_buffer_format(out, "[%c]", text.ptr[0]);
        else if (is_inert(text.ptr[0]))
            km_buffer_add_byte(out, text.ptr[0]);
        else
            km_buffer_format(out, "\\x%02x", (uint8_t)text.ptr[0]);
    }
    km_buffer_add_byte(out, '`');
}

static void add_member(km_buffer *out, const char *name, km_slice value) {
    km_buffer_format(out, ",\"%s\":", name);
    km_text_add_json(out, value);
}

static void begin(const km_run *run, const char *event, km_buffer *out) {
    char stamp[sizeof "2026-12-25T09:30:01Z"] = "";
    time_t now = time(NULL);
    struct tm parts;
    if (gmtime_r(&now, &parts) != NULL)
        strftime(stamp, sizeof stamp, "%FT%TZ", &parts);
    km_buffer_format(out, "{\"v\":%d,\"event\":\"%s\",\"time\":\"%s\",\"run\":\"%s\"", FORMAT_VERSION, event,
                     stamp, run->id);
    add_member(out, "task", km_slice_of(run->task->name));
    add_member(out, "user", km_slice_of(run->caller.name));
}

static void begin_text(const km_run *run, km_buffer *text) {
    km_buffer_format(text, "keymoat: run %s of task ", run->id);
    km_notify_add_inert(text, km_slice_of(run->task->name));
}

/* The cut comes last, or it could leave a part of what is to be hidden, which would no longer match. */
km_slice km_notify_fit(const km_run *run, km_slice text, size_t max_bytes, km_buffer *out) {
    const km_audit_settings *settings = &run->worker->journal.policy->audit;
    size_t budget = km_redact_budget(settings);
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    KM_AUTO(km_buffer_drop) km_buffer redacted = {0};
    km_slice masked = km_redact(settings, km_mask_apply(run->mask, text, &scratch), &budget, &redacted);
    km_buffer_clear(out);
    km_buffer_add(out, km_slice_take(masked, max_bytes));
    if (masked.len > max_bytes)
        km_buffer_add_text(out, KM_CUT_MARK);
    return km_buffer_slice(out);
}

void km_notify_write_alert(const km_run *run, const char *signal, const char *action, const char *reason,
                           km_buffer *out) {
    const struct {
        const char *name, *value, *lead;
    } parts[] = {{"signal", signal, " raised the alert "},
                 {"action", action, " with the action "},
                 {"reason", reason, ": "}};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    begin(run, "alert", out);
    begin_text(run, &text);
    for (size_t i = 0; i < KM_COUNT(parts); i++) {
        km_slice value = km_notify_fit(run, km_slice_of(parts[i].value), MAX_REASON_BYTES, &scratch);
        add_member(out, parts[i].name, value);
        km_buffer_add_text(&text, parts[i].lead);
        km_notify_add_inert(&text, value);
    }
    add_member(out, "text", km_buffer_slice(&text));
}

void km_notify_write_pending(const km_run *run, const km_pending_notice *notice, km_buffer *out) {
    begin(run, "pending", out);
    add_member(out, "approval", km_slice_of(notice->id));
    add_member(out, "kind", km_slice_of(notice->kind));
    if (notice->rule[0] != '\0')
        add_member(out, "rule", km_slice_of(notice->rule));
    add_member(out, "summary", notice->summary);
    km_buffer_format(out, ",\"left_ms\":%" PRIu64, notice->left_ms);

    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    begin_text(run, &text);
    km_buffer_format(&text, " needs approval %s within %s: ", notice->id,
                     km_time_roughly(notice->left_ms).text);
    km_notify_add_inert(&text, notice->summary);
    add_member(out, "text", km_buffer_slice(&text));
}

void km_notify_write_end(uint64_t dropped, km_buffer *out) {
    km_buffer_format(out, ",\"dropped\":%" PRIu64 "}", dropped);
}

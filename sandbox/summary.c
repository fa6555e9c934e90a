#include "sandbox/summary.h"

#include "base/control/message.h"
#include "base/memory.h"
#include "base/text.h"
#include "sandbox/terminal/console.h"

static void add_member(km_buffer *line, const char *before, const json_t *denial, const char *name) {
    KM_AUTO(km_buffer_drop) km_buffer value = {0};
    if (!km_json_to_bytes(json_object_get(denial, name), &value) || km_buffer_len(&value) == 0)
        return;
    km_buffer_add_text(line, before);
    km_text_add_printable(line, km_buffer_slice(&value));
}

/* A command's reason begins with its path, which the line has already. */
static void add_reason(km_buffer *line, const json_t *denial, const char *reason) {
    KM_AUTO(km_free_drop) char *target = km_json_to_string(json_object_get(denial, "target"));
    KM_AUTO(km_free_drop) char *subject = km_format("%s is ", target != NULL ? target : "");
    bool repeats = subject[0] == '/' && km_slice_starts(km_slice_of(reason), km_slice_of(subject));
    km_buffer_add_text(line, ": ");
    km_text_add_printable(line, km_slice_of(reason + (repeats ? strlen(subject) : 0)));
}

/* The proxy explained that when it happened. */
static bool is_capped(const json_t *denial) {
    const char *code = json_string_value(json_object_get(denial, "code"));
    return code != NULL && strcmp(code, km_code_name(KM_E_CAP_REACHED)) == 0;
}

static void say_denial(const json_t *denial, const char *said) {
    KM_AUTO(km_free_drop) char *reason = km_json_to_string(json_object_get(denial, "reason"));
    if (reason != NULL && said != NULL && strstr(said, reason) != NULL)
        return;
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    json_int_t count = json_integer_value(json_object_get(denial, "count"));
    add_member(&line, "denied ", denial, "target");
    add_member(&line, km_buffer_len(&line) > 0 ? " (" : "denied (", denial, "code");
    if (count > 1)
        km_buffer_format(&line, ", %" JSON_INTEGER_FORMAT " times", count);
    km_buffer_add_byte(&line, ')');
    if (json_object_get(denial, "option") != NULL)
        add_member(&line, "; to allow it, add ", denial, "option");
    else if (reason != NULL && !is_capped(denial))
        add_reason(&line, denial, reason);
    km_console_say("%s", km_buffer_text(&line));
}

void km_summary_say(const json_t *reply, const char *said) {
    const json_t *denials = json_object_get(reply, "denials");
    for (size_t i = 0; i < json_array_size(denials); i++)
        say_denial(json_array_get(denials, i), said);
    json_int_t more = json_integer_value(json_object_get(reply, "more"));
    if (more > 0)
        km_console_say("denied %" JSON_INTEGER_FORMAT " more; the audit log has them all", more);
}

void km_summary_say_hidden(const json_t *reply) {
    const json_t *hidden = json_object_get(reply, "hidden");
    for (size_t i = 0; i < json_array_size(hidden); i++) {
        KM_AUTO(km_free_drop) char *reason = km_json_to_string(json_array_get(hidden, i));
        if (reason != NULL)
            km_console_say("hidden: %s", reason);
    }
}

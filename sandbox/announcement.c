#include "sandbox/announcement.h"

#include "base/control/message.h"
#include "base/memory.h"
#include "base/text.h"
#include "rules/amount.h"
#include "sandbox/terminal/console.h"

void km_announce_pending(const json_t *event, const char *socket_path) {
    const char *id = json_string_value(json_object_get(event, "approval"));
    KM_AUTO(km_free_drop) char *summary = km_json_to_string(json_object_get(event, "summary"));
    uint64_t left_ms = 0;
    if (id == NULL || summary == NULL || !km_json_to_count(json_object_get(event, "left_ms"), &left_ms))
        return;
    KM_AUTO(km_buffer_drop) km_buffer option = {0};
    if (socket_path != NULL) {
        km_buffer_add_text(&option, " --socket ");
        km_text_add_word(&option, km_slice_of(socket_path));
    }
    const char *where = km_buffer_text(&option);
    km_console_say("approval needed within %s: %s", km_time_roughly(left_ms).text, summary);
    km_console_say("  to see it all: keymoat pending%s %s", where, id);
    km_console_say("  to allow it:   keymoat approve%s %s", where, id);
    km_console_say("  to refuse it:  keymoat deny%s %s", where, id);
    km_console_ring();
}

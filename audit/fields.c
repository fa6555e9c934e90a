/* The fields of a record. Outside text is masked first, so that no cut leaves part of a key behind. */
#include "audit/chain.h"
#include "audit/format.h"
#include "audit/redact.h"
#include "audit/urls.h"
#include "base/text.h"

enum {
    MAX_FIELD_BYTES = 8 << 10,
    MAX_ARGV_BYTES = 128 << 10,
    MAX_ESCAPE_BYTES = 6,      /* a byte can become \u00XX */
    RESERVED_BYTES = 64 << 10, /* of a record, for keymoat's own names, words and numbers */
    MAX_CONTINUATION_BYTES = 3,
};

/* A field whose value is being written. */
typedef struct {
    km_log *log;
    const km_mask *mask;
    size_t room;   /* for text, before it is escaped */
    size_t budget; /* for redacting */
    bool is_cut;
} field;

static km_buffer *add_name(km_chain *chain, const char *name) {
    km_buffer *out = &chain->log->gathered;
    km_buffer_add_text(out, ",\"");
    km_buffer_add_text(out, name);
    km_buffer_add_text(out, "\":");
    return out;
}

static field open_field(km_chain *chain, const char *name, size_t max_bytes) {
    size_t used = km_buffer_len(add_name(chain, name)) - chain->log->record_start + RESERVED_BYTES;
    size_t left = used < KM_RECORD_MAX_BYTES ? KM_RECORD_MAX_BYTES - used : 0;
    return (field){chain->log, chain->mask, KM_MIN(max_bytes, left / MAX_ESCAPE_BYTES),
                   km_redact_budget(chain->log->settings), false};
}

/* At most `len` bytes, ending between characters. */
static km_slice shorten(km_slice text, size_t len) {
    for (int i = 0; i < MAX_CONTINUATION_BYTES && len > 0 && ((uint8_t)text.ptr[len] & 0xc0) == 0x80; i++)
        len--;
    return km_slice_take(text, len);
}

static km_slice masked(field *to, km_slice text) {
    km_log *log = to->log;
    return km_redact(log->settings, km_mask_apply(to->mask, text, &log->masked), &to->budget, &log->redacted);
}

static void add_string(field *to, km_slice text) {
    km_buffer *out = &to->log->gathered;
    to->is_cut = to->is_cut || text.len > to->room;
    km_buffer_add_byte(out, '"');
    km_text_escape_json(out, text.len > to->room ? shorten(text, to->room) : text);
    if (to->is_cut)
        km_buffer_add_text(out, KM_CUT_MARK);
    km_buffer_add_byte(out, '"');
    to->room -= KM_MIN(text.len, to->room);
}

/* Takes room, so that a flood of empty items is bounded too. */
static void add_separator(field *to, char separator) {
    km_buffer_add_byte(&to->log->gathered, separator);
    if (to->room == 0)
        to->is_cut = true;
    else
        to->room--;
}

void km_record_word(km_chain *chain, const char *name, const char *word) {
    km_buffer *out = add_name(chain, name);
    km_buffer_add_byte(out, '"');
    km_buffer_add_text(out, word);
    km_buffer_add_byte(out, '"');
}

void km_record_number(km_chain *chain, const char *name, uint64_t number) {
    km_buffer_add_number(add_name(chain, name), number);
}

void km_record_flag(km_chain *chain, const char *name, bool flag) {
    km_buffer_add_text(add_name(chain, name), flag ? "true" : "false");
}

void km_record_text(km_chain *chain, const char *name, km_slice text) {
    field to = open_field(chain, name, MAX_FIELD_BYTES);
    add_string(&to, masked(&to, text));
}

static void add_item(field *to, km_slice item) {
    add_string(to, masked(to, item));
}

static void add_argument(field *to, km_slice argument) {
    km_log *log = to->log;
    KM_AUTO(km_cover_drop)
    km_cover cover =
        km_cover_find(log->settings, km_mask_apply(to->mask, argument, &log->masked), &to->budget);
    km_buffer_clear(&log->redacted);
    km_urls_add_covered(&log->redacted, &cover);
    add_string(to, km_buffer_slice(&log->redacted));
}

/* Masked whole, as the '=' may be part of a key. */
static void add_pair(field *to, km_slice pair) {
    km_slice value = masked(to, pair);
    add_string(to, km_slice_cut(&value, '='));
    add_separator(to, ':');
    add_string(to, value);
}

/* The item that is cut is the last. */
static void add_items(field to, const char *brackets, const char *const *items, size_t count,
                      void (*add)(field *, km_slice)) {
    km_buffer_add_byte(&to.log->gathered, brackets[0]);
    for (size_t i = 0; i < count && !to.is_cut; i++) {
        if (i > 0)
            add_separator(&to, ',');
        add(&to, km_slice_of(items[i]));
    }
    km_buffer_add_byte(&to.log->gathered, brackets[1]);
}

void km_record_list(km_chain *chain, const char *name, const char *const *items, size_t count) {
    add_items(open_field(chain, name, MAX_FIELD_BYTES), "[]", items, count, add_item);
}

void km_record_map(km_chain *chain, const char *name, const km_strings *pairs) {
    add_items(open_field(chain, name, MAX_FIELD_BYTES), "{}", (const char *const *)pairs->items, pairs->count,
              add_pair);
}

void km_record_argv(km_chain *chain, const km_strings *argv) {
    add_items(open_field(chain, "argv", MAX_ARGV_BYTES), "[]", (const char *const *)argv->items, argv->count,
              add_argument);
}

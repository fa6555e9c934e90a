#include "audit/report/html.h"

#include "audit/format.h"
#include "audit/report/instant.h"
#include "audit/report/phrases.h"
#include "base/text.h"

/* Each stretch of one colour is cut by itself, so that a long path can't push out the reason behind it. */
enum { MAX_STRETCH_BYTES = 1024, MAX_LINE_BYTES = 3072, MAX_WORD_BYTES = 48 };

static const char *entity_of(char byte) {
    return byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : byte == '&' ? "&amp;" : NULL;
}

static size_t plain_prefix(km_slice text) {
    size_t len = 0;
    while (len < text.len && text.ptr[len] >= ' ' && text.ptr[len] <= '~' && entity_of(text.ptr[len]) == NULL)
        len++;
    return len;
}

/* Returns how many bytes of `text` it took. */
static size_t add_piece(km_buffer *out, km_slice text, size_t room) {
    size_t len = plain_prefix(km_slice_take(text, room));
    uint32_t character = 0;
    if (len > 0) {
        km_buffer_add(out, km_slice_take(text, len));
    } else if (entity_of(text.ptr[0]) != NULL) {
        km_buffer_add_text(out, entity_of(text.ptr[0]));
    } else {
        len = km_text_decode(text, &character);
        km_text_add_printable(out, km_slice_take(text, KM_MAX(len, 1)));
    }
    return KM_MAX(len, 1);
}

void km_html_add_text(km_buffer *out, km_slice text, size_t max_bytes) {
    size_t end = km_buffer_len(out) + max_bytes;
    while (text.len > 0 && km_buffer_len(out) < end)
        text = km_slice_skip(text, add_piece(out, text, end - km_buffer_len(out)));
    if (text.len > 0)
        km_buffer_add_text(out, KM_CUT_MARK);
}

/* Only keymoat's own words break a line: ink.h has escaped every other newline. */
static void add_stretch(km_buffer *out, km_slice text, size_t end) {
    while (text.len > 0 && km_buffer_len(out) < end) {
        bool breaks = km_slice_has(text, '\n');
        km_html_add_text(out, km_slice_cut(&text, '\n'), MAX_STRETCH_BYTES);
        km_buffer_add_text(out, breaks ? "<br>" : "");
    }
    km_buffer_add_text(out, text.len > 0 ? KM_CUT_MARK : "");
}

void km_html_add_inked(km_buffer *out, km_slice line) {
    static const char *const tags[] = {[KM_INK_PLAIN] = "",
                                       [KM_INK_DIM] = "<span class=dim>",
                                       [KM_INK_BOLD] = "<span class=bold>",
                                       [KM_INK_GOOD] = "<span class=good>",
                                       [KM_INK_WARY] = "<span class=wary>",
                                       [KM_INK_BAD] = "<span class=bad>",
                                       [KM_INK_ALARM] = "<span class=bad>",
                                       [KM_INK_KEY] = "<span class=key>"};
    size_t end = km_buffer_len(out) + MAX_LINE_BYTES;
    for (km_ink ink = KM_INK_PLAIN; line.len > 0;) {
        km_slice text = km_ink_cut(&line, &ink);
        if (text.len == 0)
            continue;
        km_buffer_add_text(out, tags[ink]);
        add_stretch(out, text, end);
        km_buffer_add_text(out, ink != KM_INK_PLAIN ? "</span>" : "");
        if (km_buffer_len(out) >= end && line.len > 0) {
            km_buffer_add_text(out, KM_CUT_MARK);
            return;
        }
    }
}

static const char *row_tag_of(const km_event *event) {
    return km_slice_is(event->kind, "alert")          ? "<tr class=alert>"
           : km_slice_is(event->decision, "deny")     ? "<tr class=deny>"
           : km_slice_is(event->decision, "escalate") ? "<tr class=escalate>"
           : km_slice_is(event->decision, "allow")    ? "<tr class=allow>"
                                                      : "<tr>";
}

void km_html_add_record(km_buffer *out, const km_event *event) {
    km_instant_text time = km_instant_format(event->time_ms);
    km_buffer_format(out, "%s<td><span class=date>%s </span>%s.%03u", row_tag_of(event), time.date,
                     time.clock, time.ms);
    const km_slice words[] = {event->run, event->decision, event->kind};
    for (size_t i = 0; i < KM_COUNT(words); i++) {
        km_buffer_add_text(out, "<td>");
        km_html_add_text(out, words[i], MAX_WORD_BYTES);
    }
    KM_AUTO(km_buffer_drop) km_buffer story = {0};
    km_phrase_add_story(&story, event);
    km_buffer_add_text(out, "<td>");
    km_html_add_inked(out, km_buffer_slice(&story));
    km_buffer_add_text(out, "</tr>\n");
}

/* In SVG, since the page's policy allows no style attribute. A part too small to see is drawn larger. */
void km_html_add_bar(km_buffer *out, const char *tone, uint64_t part, uint64_t whole) {
    double percent = part < whole ? 100.0 * (double)part / (double)whole : 100;
    km_buffer_format(out,
                     "<svg class=\"bar %s\" aria-hidden=true><rect width=\"%.1f%%\" height=\"100%%\"/></svg>",
                     tone, part > 0 ? KM_MAX(percent, 1) : 0);
}

/* Drops `text`. */
static km_html piece_of(km_buffer *text) {
    km_html piece;
    snprintf(piece.text, sizeof piece.text, "%s", km_buffer_text(text));
    km_buffer_drop(text);
    return piece;
}

static km_html figure_of(void (*add)(km_buffer *, uint64_t), uint64_t amount) {
    km_buffer text = {0};
    add(&text, amount);
    return piece_of(&text);
}

km_html km_html_name(km_slice name) {
    km_buffer text = {0};
    km_buffer_add_text(&text, "<code>");
    km_html_add_text(&text, name, KM_HTML_NAME_BYTES);
    km_buffer_add_text(&text, "</code>");
    return piece_of(&text);
}

km_html km_html_many(uint64_t count, const char *noun) {
    km_buffer text = {0};
    km_ink_add_many(&text, count, noun);
    return piece_of(&text);
}

km_html km_html_count(uint64_t count) {
    return figure_of(km_ink_add_count, count);
}

km_html km_html_size(uint64_t bytes) {
    return figure_of(km_ink_add_size, bytes);
}

km_html km_html_duration(uint64_t ms) {
    km_html figure = figure_of(km_ink_add_duration, ms);
    char *zero = strstr(figure.text, " 0 "); /* a cap of 2 min is not 2 min 0 s */
    if (zero != NULL)
        *zero = '\0';
    return figure;
}

km_html km_html_instant(uint64_t unix_ms) {
    return figure_of(km_ink_add_instant, unix_ms);
}

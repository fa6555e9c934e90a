#include "audit/report/ink.h"

#include <inttypes.h>

#include "audit/report/instant.h"
#include "base/text.h"

enum { ESCAPE = '\033', MAX_TEXT_BYTES = 512, MIN_ROOM_COLUMNS = 20, NARROW_INDENT = 4 };

static const char *const codes[] = {
    [KM_INK_PLAIN] = "\033[0m",   [KM_INK_DIM] = "\033[0;2m",       [KM_INK_BOLD] = "\033[0;1m",
    [KM_INK_GOOD] = "\033[0;32m", [KM_INK_WARY] = "\033[0;33m",     [KM_INK_BAD] = "\033[0;1;31m",
    [KM_INK_KEY] = "\033[0;36m",  [KM_INK_ALARM] = "\033[0;1;7;31m"};

void km_ink_use(km_buffer *line, km_ink ink) {
    km_buffer_add_text(line, codes[ink]);
}

km_slice km_ink_cut(km_slice *rest, km_ink *ink) {
    for (size_t i = 0; i < KM_COUNT(codes); i++)
        if (km_slice_starts(*rest, km_slice_of(codes[i]))) {
            *ink = (km_ink)i;
            *rest = km_slice_skip(*rest, strlen(codes[i]));
            return (km_slice){0};
        }
    km_slice later = km_slice_skip(*rest, 1);
    km_slice text = km_slice_take(*rest, 1 + km_slice_cut(&later, ESCAPE).len);
    *rest = km_slice_skip(*rest, text.len);
    return text;
}

void km_ink_add(km_buffer *line, km_ink ink, const char *words) {
    km_ink_use(line, ink);
    km_buffer_add_text(line, words);
    km_ink_use(line, KM_INK_PLAIN);
}

static bool continues_character(char byte) {
    return ((uint8_t)byte & 0xc0) == 0x80;
}

static void add_cut(km_buffer *line, km_slice text, void (*add)(km_buffer *, km_slice)) {
    size_t len = KM_MIN(text.len, MAX_TEXT_BYTES);
    while (len < text.len && len > MAX_TEXT_BYTES - 3 && continues_character(text.ptr[len]))
        len--;
    add(line, km_slice_take(text, len));
    if (len < text.len)
        km_buffer_format(line, "[+%zu bytes]", text.len - len);
}

static void add_word(km_buffer *line, km_slice text) {
    bool is_bare = text.len > 0;
    for (size_t i = 0; i < text.len && is_bare; i++)
        is_bare = text.ptr[i] > ' ' && text.ptr[i] <= '~' && strchr("'\"\\$", text.ptr[i]) == NULL;
    if (is_bare)
        km_buffer_add(line, text);
    else
        km_text_add_word(line, text);
}

void km_ink_add_word(km_buffer *line, km_slice text) {
    add_cut(line, text, add_word);
}

void km_ink_add_prose(km_buffer *line, km_slice text) {
    add_cut(line, text, km_text_add_printable);
}

void km_ink_add_count(km_buffer *line, uint64_t count) {
    char digits[24];
    int len = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < len; i++) {
        if (i > 0 && (len - i) % 3 == 0)
            km_buffer_add_byte(line, ',');
        km_buffer_add_byte(line, digits[i]);
    }
}

void km_ink_add_many(km_buffer *line, uint64_t count, const char *noun) {
    km_ink_add_count(line, count);
    km_buffer_format(line, " %s%s", noun, count == 1 ? "" : "s");
}

/* Not printf's %f, which would be much of a timeline's cost. */
static void add_tenths(km_buffer *line, uint64_t tenths, const char *unit) {
    km_buffer_add_number(line, tenths / 10);
    km_buffer_add_byte(line, '.');
    km_buffer_add_number(line, tenths % 10);
    km_buffer_add_text(line, unit);
}

void km_ink_add_size(km_buffer *line, uint64_t bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    size_t unit = 0;
    double amount = (double)bytes;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    if (unit > 0) {
        add_tenths(line, (uint64_t)(amount * 10), units[unit]);
    } else {
        km_buffer_add_number(line, bytes);
        km_buffer_add_text(line, units[0]);
    }
}

void km_ink_add_duration(km_buffer *line, uint64_t ms) {
    uint64_t seconds = ms / 1000;
    if (seconds == 0) {
        km_buffer_add_number(line, ms);
        km_buffer_add_text(line, " ms");
    } else if (seconds < 60) {
        add_tenths(line, ms / 100, " s");
    } else if (seconds < 3600) {
        km_buffer_format(line, "%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    } else {
        km_buffer_format(line, "%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
    }
}

void km_ink_add_instant(km_buffer *line, uint64_t unix_ms) {
    km_instant_text text = km_instant_format(unix_ms);
    km_buffer_format(line, "%s %s", text.date, text.clock);
}

void km_ink_add_span(km_buffer *line, uint64_t first_ms, uint64_t last_ms) {
    km_ink_add_instant(line, first_ms);
    km_buffer_add_text(line, " to ");
    km_ink_add_instant(line, last_ms);
    km_buffer_add_text(line, " UTC");
}

/* A colour or a character. */
static km_slice first_piece(km_slice line) {
    size_t len = 1;
    while (len < line.len &&
           (line.ptr[0] == ESCAPE ? line.ptr[len - 1] != 'm' : continues_character(line.ptr[len])))
        len++;
    return km_slice_take(line, len);
}

/* Terminals disagree on which characters are wide, so all but ASCII are taken to be. */
static size_t width_of(km_slice piece) {
    return piece.ptr[0] == ESCAPE ? 0 : piece.len == 1 ? 1 : 2;
}

size_t km_ink_width(km_slice line) {
    size_t width = 0;
    for (; line.len > 0; line = km_slice_skip(line, first_piece(line).len))
        width += width_of(first_piece(line));
    return width;
}

/* As much as fits, up to a blank if there is one in the latter half. */
static km_slice first_row(km_slice line, size_t room) {
    size_t len = 0, blank = 0;
    for (size_t width = 0; len < line.len && line.ptr[len] != '\n';) {
        km_slice piece = first_piece(km_slice_skip(line, len));
        width += width_of(piece);
        if (width > room && len > 0)
            return km_slice_take(line, blank > 0 ? blank : len);
        len += piece.len;
        if (piece.ptr[0] == ' ' && width > room / 2)
            blank = len;
    }
    return km_slice_take(line, len);
}

static void add_without_colours(km_buffer *out, km_slice row) {
    for (km_buffer_add(out, km_slice_cut(&row, ESCAPE)); row.len > 0;
         km_buffer_add(out, km_slice_cut(&row, ESCAPE)))
        km_slice_cut(&row, 'm');
}

void km_ink_print(const km_screen *screen, km_slice line, size_t indent) {
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    size_t columns = screen->columns > 0 ? KM_MAX(screen->columns, 2 * (size_t)NARROW_INDENT) : SIZE_MAX;
    if (columns < indent + MIN_ROOM_COLUMNS)
        indent = KM_MIN(indent, NARROW_INDENT);
    for (size_t room = columns;; room = columns - indent) {
        km_slice rest = line;
        km_slice row = screen->columns > 0 ? first_row(line, room) : km_slice_cut(&rest, '\n');
        (screen->has_colour ? km_buffer_add : add_without_colours)(&out, row);
        km_buffer_add_byte(&out, '\n');
        line = km_slice_skip(line, row.len + (row.len < line.len && line.ptr[row.len] == '\n'));
        if (line.len == 0)
            break;
        km_buffer_format(&out, "%*s", (int)indent, "");
    }
    fwrite(km_buffer_slice(&out).ptr, 1, km_buffer_len(&out), screen->out);
}

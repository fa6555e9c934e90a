#include "cli/author/intent.h"

#include "base/text.h"
#include "proxy/keeper/encoding.h"

#define NO_BREAK_SPACE KM_SLICE("\xc2\xa0")

typedef struct {
    km_intent *intent;
    unsigned line;
    bool is_in_fence, is_in_comment;
    km_buffer words; /* of the sentence that is open */
    km_sentence open;
} reader;

static void end_sentence(reader *from) {
    if (km_buffer_len(&from->words) > 0) {
        km_intent *intent = from->intent;
        from->open.number = intent->count + 1;
        from->open.text = km_arena_text(&intent->arena, km_buffer_slice(&from->words));
        KM_APPEND(&intent->arena, intent->sentences, intent->count, from->open);
    }
    km_buffer_clear(&from->words);
    from->open.is_heading = false;
}

static bool ends_sentence(km_slice word) {
    static const char *const abbreviations[] = {"e.g.", "i.e.", "vs.", "cf.", "incl.", "max.", "..."};
    if (word.ptr[0] == '(')
        word = km_slice_skip(word, 1);
    for (size_t i = 0; i < KM_COUNT(abbreviations); i++)
        if (km_slice_eq_nocase(word, km_slice_of(abbreviations[i])))
            return false;
    while (word.len > 0 && km_slice_has(KM_SLICE(")\"'*_"), word.ptr[word.len - 1]))
        word.len--;
    return word.len > 1 && km_slice_has(KM_SLICE(".!?"), word.ptr[word.len - 1]);
}

static void add_words(reader *from, km_slice rest, bool is_prose) {
    for (km_slice word; (word = km_slice_word(&rest)).len > 0;) {
        if (km_buffer_len(&from->words) == 0)
            from->open.line = from->line;
        else
            km_buffer_add_byte(&from->words, ' ');
        km_buffer_add(&from->words, word);
        if (is_prose && ends_sentence(word))
            end_sentence(from);
    }
}

/* For a heading, a table's row or a line of code. */
static void add_whole_line(reader *from, km_slice line, bool is_heading) {
    end_sentence(from);
    from->open.is_heading = is_heading;
    add_words(from, line, false);
    end_sentence(from);
}

static bool is_made_of(km_slice text, const char *bytes) {
    for (size_t i = 0; i < text.len; i++)
        if (!km_slice_has(km_slice_of(bytes), text.ptr[i]))
            return false;
    return true;
}

static bool is_list_mark(km_slice word) {
    if (word.len == 1)
        return is_made_of(word, "-*+");
    return km_slice_eq(word, KM_SLICE("\xe2\x80\xa2")) ||
           (word.len <= 3 && is_made_of(km_slice_take(word, word.len - 1), "0123456789") &&
            is_made_of(km_slice_skip(word, word.len - 1), ".)"));
}

static void read_prose(reader *from, km_slice line) {
    km_slice rest = line;
    km_slice first = km_slice_word(&rest);
    if (is_made_of(line, "-=*_|: \t")) { /* blank, or ruled */
        end_sentence(from);
    } else if (is_made_of(first, "#")) {
        add_whole_line(from, rest, true);
    } else if (first.ptr[0] == '|') {
        add_whole_line(from, line, false);
    } else if (is_list_mark(first)) {
        end_sentence(from);
        add_words(from, rest, true);
    } else {
        add_words(from, line, true);
    }
}

/* Whoever reads the intent rendered doesn't see a comment, so the model must not either. */
static void remove_comments(reader *from, km_slice line, km_buffer *out) {
    while (line.len > 0) {
        km_slice mark = from->is_in_comment ? KM_SLICE("-->") : KM_SLICE("<!--");
        size_t len = km_slice_starts(line, NO_BREAK_SPACE) ? NO_BREAK_SPACE.len : 1;
        if (km_slice_starts(line, mark)) {
            from->is_in_comment = !from->is_in_comment;
            len = mark.len;
        } else if (!from->is_in_comment) {
            km_buffer_add(out, len == 1 ? km_slice_take(line, 1) : KM_SLICE(" "));
        }
        line = km_slice_skip(line, len);
    }
}

/* With a later backtick it is code within a line. */
static bool is_fence(km_slice line) {
    size_t ticks = 0;
    while (ticks < line.len && line.ptr[ticks] == '`')
        ticks++;
    return km_slice_starts(line, KM_SLICE("~~~")) ||
           (ticks >= 3 && !km_slice_has(km_slice_skip(line, ticks), '`'));
}

static KM_RESULT read_line(reader *from, km_slice line, km_error *err) {
    if (!km_text_is_utf8(line))
        return km_fail(err, KM_E_USAGE, "line %u is not UTF-8; save the file as UTF-8", from->line);
    if (!from->is_in_comment && is_fence(line)) {
        end_sentence(from);
        from->is_in_fence = !from->is_in_fence;
    } else if (!from->is_in_fence) {
        KM_AUTO(km_buffer_drop) km_buffer shown = {0};
        remove_comments(from, line, &shown);
        read_prose(from, km_slice_trim(km_buffer_slice(&shown)));
    } else if (km_slice_starts(line, KM_SLICE("tests:"))) {
        return km_fail(err, KM_E_USAGE,
                       "the 'tests' on line %u would not be run; put them in a policy, and name that with "
                       "--policy",
                       from->line);
    } else {
        add_whole_line(from, line, false);
    }
    return KM_OK;
}

/* A line ends in LF, CRLF or CR. */
static km_slice next_line(km_slice *rest) {
    size_t len = 0;
    while (len < rest->len && rest->ptr[len] != '\n' && rest->ptr[len] != '\r')
        len++;
    km_slice line = km_slice_take(*rest, len);
    *rest = km_slice_skip(*rest, len);
    *rest = km_slice_skip(*rest, km_slice_starts(*rest, KM_SLICE("\r\n")) ? 2 : 1);
    return km_slice_trim(line);
}

static KM_RESULT read_lines(reader *from, km_slice rest, km_error *err) {
    for (from->line = 1; rest.len > 0; from->line++)
        KM_TRY(read_line(from, next_line(&rest), err));
    end_sentence(from);
    if (from->is_in_comment)
        return km_fail(err, KM_E_USAGE, "a comment (<!--) is never closed, which would hide all after it");
    return from->intent->count > 0 ? KM_OK : km_fail(err, KM_E_USAGE, "it has no sentence");
}

KM_RESULT km_intent_parse(km_slice saved, km_intent *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_TRY(km_encoding_decode(saved, &text, err));
    reader from = {.intent = out};
    km_status status = read_lines(&from, km_without_mark(km_buffer_slice(&text)), err);
    km_buffer_drop(&from.words);
    return status;
}

void km_intent_drop(km_intent *intent) {
    km_arena_drop(&intent->arena);
}

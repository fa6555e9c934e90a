/* The words of an exec: source. No shell sees them, so the files that they name are known and can be guarded.
 * No error quotes them. */
#include "rules/parse/values.h"

enum { MAX_WORDS = 256 };

#define BLANKS KM_SLICE(" \t\r\n")

static KM_RESULT refuse_shell(char sign, km_error *err) {
    return km_fail(err, KM_E_POLICY,
                   "an exec: command is not given to a shell, so '%c' would do nothing; put it in single "
                   "quotes, or write exec:sh -c '...'",
                   sign);
}

static char take(km_slice *rest) {
    char first = rest->ptr[0];
    *rest = km_slice_skip(*rest, 1);
    return first;
}

static KM_RESULT read_quoted(km_slice *rest, char quote, km_buffer *word, km_error *err) {
    while (rest->len > 0) {
        char c = take(rest);
        if (c == quote)
            return KM_OK;
        if (quote == '"' && (c == '$' || c == '`'))
            return refuse_shell(c, err);
        if (quote == '"' && c == '\\' && rest->len > 0 && km_slice_has(KM_SLICE("\"\\$`"), rest->ptr[0]))
            c = take(rest);
        km_buffer_add_byte(word, c);
    }
    return km_fail(err, KM_E_POLICY, "the exec: command has a %c that is never closed", quote);
}

static KM_RESULT read_word(km_slice *rest, km_buffer *word, km_error *err) {
    while (rest->len > 0 && !km_slice_has(BLANKS, rest->ptr[0])) {
        char c = take(rest);
        if (c == '\'' || c == '"')
            KM_TRY(read_quoted(rest, c, word, err));
        else if (km_slice_has(KM_SLICE("|&;<>$`"), c))
            return refuse_shell(c, err);
        else if (c == '\\' && rest->len > 0)
            km_buffer_add_byte(word, take(rest));
        else
            km_buffer_add_byte(word, c);
    }
    return KM_OK;
}

static bool is_path(km_slice word, bool is_program) {
    return km_slice_starts(word, KM_SLICE("~/")) || km_slice_starts(word, KM_SLICE("./")) ||
           km_slice_starts(word, KM_SLICE("../")) || (is_program && km_slice_has(word, '/'));
}

static KM_RESULT add_word(km_builder *builder, km_slice word, km_strings *words, km_error *err) {
    bool is_program = words->count == 0;
    if (is_program && word.len == 0)
        return km_fail(err, KM_E_POLICY, "exec: needs a command, as in exec:gh auth token");
    if (is_program && km_slice_has(word, '=') && !km_slice_starts(word, KM_SLICE("/")))
        return km_fail(err, KM_E_POLICY,
                       "to give an exec: command a variable, write exec:env NAME=value ...");
    if (words->count == MAX_WORDS)
        return km_fail(err, KM_E_POLICY, "an exec: command has at most %d words", MAX_WORDS);
    const char *kept = NULL;
    if (is_path(word, is_program))
        KM_TRY(km_parse_file_path(builder, word, &kept, err));
    km_arena_add_string(builder->arena, words, kept != NULL ? kept : km_arena_text(builder->arena, word));
    return KM_OK;
}

KM_RESULT km_parse_command_line(km_builder *builder, km_slice text, km_strings *words, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer word = {0};
    do {
        km_buffer_clear(&word);
        KM_TRY(read_word(&text, &word, err));
        KM_TRY(add_word(builder, km_buffer_slice(&word), words, err));
        while (text.len > 0 && km_slice_has(BLANKS, text.ptr[0]))
            take(&text);
    } while (text.len > 0);
    return KM_OK;
}

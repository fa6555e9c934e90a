#include "rules/parse/syntax_error.h"

#include "base/memory.h"

#define NO_BREAK_SPACE "\u00a0"

/* libyaml decodes ahead of where it parses, and gives only an offset for what it can't decode. */
static km_position position_at(const km_policy_file *file, size_t offset, bool is_utf16) {
    km_slice text = file->text;
    km_position at = {1, 1, file};
    size_t line_start = 0;
    for (size_t i = 0; i < KM_MIN(offset, text.len); i++)
        if (text.ptr[i] == '\n') {
            at.line++;
            line_start = i + 1;
        }
    at.column += (unsigned)(offset - line_start) / (is_utf16 ? 2 : 1);
    return at;
}

static km_slice line_at(km_slice text, size_t index) {
    for (size_t i = 0; i < index; i++)
        km_slice_cut(&text, '\n');
    return km_slice_cut(&text, '\n');
}

static bool mentions(const char *text, const char *word) {
    return text != NULL && strstr(text, word) != NULL;
}

static const char *likely_cause(const yaml_parser_t *parser, km_slice line) {
    if (mentions(parser->context, "an alias"))
        return "a value that starts with * needs quotes, as in \"*.example.com\"";
    if (mentions(parser->problem, "a tab") ||
        (mentions(parser->problem, "any token") && km_slice_has(line, '\t')))
        return "this line has a tab, where YAML takes only spaces";
    if (km_slice_starts(line, KM_SLICE("```")))
        return "this line is a Markdown code fence; remove it";
    if (km_slice_contains(line, KM_SLICE("]:")))
        return "an IPv6 address in brackets needs quotes, as in \"[2001:db8::1]:443\"";
    return NULL;
}

/* It looks like a space, and YAML may stumble only lines later. Returns its line, or 0. */
static unsigned find_no_break_space(km_slice text, yaml_encoding_t encoding, unsigned last_line) {
    km_slice space = encoding == YAML_UTF8_ENCODING      ? KM_SLICE(NO_BREAK_SPACE)
                     : encoding == YAML_UTF16LE_ENCODING ? KM_SLICE("\xa0\0")
                                                         : KM_SLICE("\0\xa0");
    for (unsigned number = 1; number <= last_line; number++) {
        km_slice line = km_slice_cut(&text, '\n');
        if (km_slice_contains(km_slice_cut(&line, '#'), space))
            return number;
    }
    return 0;
}

static bool lacks_its_mark(km_slice text) {
    return text.len >= 2 && (text.ptr[0] == '\0') != (text.ptr[1] == '\0');
}

void km_describe_syntax_error(const yaml_parser_t *parser, km_slice text, km_position *at, km_error *err) {
    if (parser->error == YAML_MEMORY_ERROR)
        km_out_of_memory();
    if (parser->error == YAML_READER_ERROR) {
        *at = position_at(at->file, parser->problem_offset, parser->encoding != YAML_UTF8_ENCODING);
        km_error_set(err, KM_E_POLICY, "%s; save the file as plain text in UTF-8",
                     lacks_its_mark(text) ? "this looks like UTF-16 with no byte-order mark"
                                          : parser->problem);
        return;
    }
    km_position_move(at, parser->problem_mark);
    const char *cause = likely_cause(parser, line_at(text, parser->problem_mark.line));
    unsigned odd_line = find_no_break_space(text, parser->encoding, at->line);
    if (cause != NULL)
        km_error_set(err, KM_E_POLICY, "%s", cause);
    else if (odd_line != 0)
        km_error_set(err, KM_E_POLICY,
                     "not valid YAML: line %u has a no-break space, where a plain one belongs", odd_line);
    else if (parser->context != NULL)
        km_error_set(err, KM_E_POLICY, "not valid YAML: %s %s that starts on line %u", parser->problem,
                     parser->context, (unsigned)parser->context_mark.line + 1);
    else
        km_error_set(err, KM_E_POLICY,
                     "not valid YAML: %s; check the indentation, and quote a value that holds ': '",
                     parser->problem);
}

const char *km_slip_in_bare_text(km_slice text, bool spans_lines) {
    static const char *const quotes[] = {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019", "\u00ab"};
    static const char *const blanks[] = {NO_BREAK_SPACE, "\u202f", "\u200b", "\u3000", "\ufeff"};
    static const char *const bullets[] = {"\u2013 ", "\u2014 ", "\u2022 "};
    for (size_t i = 0; i < KM_COUNT(quotes); i++)
        if (km_slice_starts(text, km_slice_of(quotes[i])))
            return "this starts with a curly quote; use a plain \" or '";
    for (size_t i = 0; i < KM_COUNT(blanks); i++)
        if (km_slice_contains(text, km_slice_of(blanks[i])))
            return "this has a no-break space, or another that only looks plain; retype it, or put it in "
                   "quotes";
    for (size_t i = 0; i < KM_COUNT(bullets); i++)
        if (km_slice_starts(text, km_slice_of(bullets[i])))
            return "this starts with a long dash or a bullet; an item of a list starts with a plain -";
    if (spans_lines && km_slice_contains(text, KM_SLICE(" - ")))
        return "this value runs on into the item below it; give the items of a list the same indentation";
    return NULL;
}

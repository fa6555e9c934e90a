#include "rules/parse/syntax_error.h"

#include "base/memory.h"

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
static unsigned find_no_break_space(km_slice text, unsigned last_line) {
    for (unsigned number = 1; number <= last_line; number++) {
        km_slice line = km_slice_cut(&text, '\n');
        if (km_slice_contains(km_slice_cut(&line, '#'), KM_SLICE("\xc2\xa0")))
            return number;
    }
    return 0;
}

void km_describe_syntax_error(const yaml_parser_t *parser, km_slice text, km_position *at, km_error *err) {
    if (parser->error == YAML_MEMORY_ERROR)
        km_out_of_memory();
    if (parser->error == YAML_READER_ERROR) {
        *at = position_at(at->file, parser->problem_offset, parser->encoding != YAML_UTF8_ENCODING);
        km_error_set(err, KM_E_POLICY, "%s; save the file as plain text in UTF-8", parser->problem);
        return;
    }
    km_position_move(at, parser->problem_mark);
    const char *cause = likely_cause(parser, line_at(text, parser->problem_mark.line));
    unsigned odd_line = find_no_break_space(text, at->line);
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

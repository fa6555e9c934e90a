#include "cli/author/compiled.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/author/draft.h"
#include "cli/author/yaml_text.h"
#include "proxy/keeper/encoding.h"

#define ID_PREFIX "intent-"

static uint64_t find_last_id(const char *text) {
    uint64_t last = 0;
    while ((text = strstr(text, ID_PREFIX)) != NULL) {
        uint64_t number = 0;
        text += strlen(ID_PREFIX);
        if (km_slice_number((km_slice){text, strspn(text, "0123456789")}, UINT32_MAX, &number))
            last = KM_MAX(last, number);
    }
    return last;
}

KM_RESULT km_compile_base_read(const km_arguments *arguments, km_compile_base *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer saved = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    out->arguments = arguments;
    if (arguments->policy_path != NULL)
        KM_TRY(km_file_read(arguments->policy_path, "the policy", KM_POLICY_MAX_BYTES, &saved, err));
    else
        km_buffer_add_text(&saved, "version: 1\n");
    if (km_failed(km_encoding_decode(km_buffer_slice(&saved), &text, err)))
        return km_fail(err, KM_E_USAGE, "the policy %s is no use: %s", arguments->policy_path, err->reason);
    km_buffer_add(&out->text, km_without_mark(km_buffer_slice(&text)));
    out->last_id = find_last_id(km_buffer_text(&out->text));
    return KM_OK;
}

void km_compile_base_drop(km_compile_base *base) {
    km_buffer_drop(&base->text);
}

km_compiled_id km_compiled_rule_id(const km_compile_base *base, size_t index) {
    km_compiled_id id;
    snprintf(id.text, sizeof id.text, ID_PREFIX "%" PRIu64, base->last_id + index + 1);
    return id;
}

static bool is_cited(const km_proposal *proposal, const km_sentence *sentence) {
    for (size_t i = 0; i < proposal->rule_count; i++)
        for (size_t j = 0; j < proposal->rules[i].cites.count; j++)
            if (proposal->rules[i].cites.items[j] == sentence)
                return true;
    return false;
}

void km_compiled_list_unused(const km_proposal *proposal, km_strings *lines) {
    for (size_t i = 0; i < proposal->intent->count; i++) {
        const km_sentence *sentence = &proposal->intent->sentences[i];
        if (!sentence->is_heading && !is_cited(proposal, sentence))
            km_strings_adopt(lines,
                             km_format("no rule came of line %u: \"%s\"", sentence->line, sentence->text));
    }
}

static void add_heading(const km_compile_base *base, const km_proposal *proposal, km_buffer *out) {
    const km_arguments *arguments = base->arguments;
    KM_AUTO(km_strings_drop) km_strings lines = {0};
    km_strings_adopt(&lines, km_format("A model, %s, wrote the rules " ID_PREFIX "* and their tests from %s.",
                                       arguments->llm_model, arguments->operands.items[0]));
    km_strings_add(&lines,
                   KM_SLICE("They agree with each other, which doesn't make them right: read them first."));
    km_compiled_list_unused(proposal, &lines);
    bool has_crlf = km_slice_contains(km_buffer_slice(&base->text), KM_SLICE("\r\n"));
    for (size_t i = 0; i < lines.count; i++) {
        km_yaml_add_comment(out, km_slice_of(lines.items[i]));
        km_buffer_add_text(out, has_crlf ? "\r\n" : "\n");
    }
}

static const char *quote(km_arena *arena, km_citation cites, const char *remark) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    for (size_t i = 0; i < cites.count; i++)
        km_buffer_format(&text, "%s\"%s\"", i > 0 ? " " : "", cites.items[i]->text);
    return km_arena_format(arena, "%s%s", km_buffer_text(&text), remark);
}

/* An `allow` is made even if it stays empty, as the scenarios need their task to exist. */
static KM_RESULT add_rules(km_draft *draft, const km_compile_base *base, const km_proposal *proposal,
                           const char *list, km_error *err) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    km_draft_entry *entries = km_arena_alloc(&arena, proposal->rule_count + 1, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < proposal->rule_count; i++) {
        const km_proposed_rule *rule = &proposal->rules[i];
        if (strcmp(rule->list, list) == 0)
            entries[count++] = (km_draft_entry){
                km_arena_format(&arena, "{id: %s, %s}", km_compiled_rule_id(base, i).text, rule->members),
                quote(&arena, rule->cites, "")};
    }
    if (count == 0 && (proposal->rule_count > 0 || strcmp(list, "allow") != 0))
        return KM_OK;
    return km_draft_append(draft, KM_KEYS("tasks", km_arguments_task(base->arguments), list), entries, count,
                           err);
}

static KM_RESULT add_scenarios(km_draft *draft, const char *task, const km_proposal *proposal,
                               km_error *err) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    KM_AUTO(km_buffer_drop) km_buffer scope = {0};
    if (strcmp(task, KM_DEFAULT_TASK) != 0) {
        km_buffer_add_text(&scope, "task: ");
        km_yaml_add_scalar(&scope, km_slice_of(task));
        km_buffer_add_text(&scope, ", ");
    }
    km_draft_entry *entries = km_arena_alloc(&arena, proposal->scenario_count + 1, sizeof *entries);
    const char *last_comment = "";
    for (size_t i = 0; i < proposal->scenario_count; i++) {
        const km_scenario *scenario = &proposal->scenarios[i];
        const char *comment =
            quote(&arena, scenario->cites, scenario->is_late ? " (written with the rules)" : "");
        entries[i] = (km_draft_entry){km_arena_format(&arena, "{%s%s, %s}", km_buffer_text(&scope),
                                                      scenario->question, scenario->outcome),
                                      strcmp(comment, last_comment) != 0 ? comment : NULL};
        last_comment = comment;
    }
    return km_draft_append(draft, KM_KEYS("tests"), entries, proposal->scenario_count, err);
}

KM_RESULT km_compiled_write(const km_compile_base *base, const km_proposal *proposal, km_buffer *out,
                            km_error *err) {
    static const char *const lists[] = {"allow", "escalate", "deny", "commands"};
    const km_arguments *arguments = base->arguments;
    km_slice own = km_buffer_slice(&base->text);
    KM_AUTO(km_draft_drop)
    km_draft draft = {.name = arguments->policy_path != NULL ? arguments->policy_path : "policy"};
    /* Under the heading JSON is YAML, which has a place for quotations. Other text keeps its lines' numbers
     * for errors. */
    bool is_json = km_slice_starts(km_slice_trim(own), KM_SLICE("{"));
    add_heading(base, proposal, is_json ? &draft.text : out);
    km_buffer_add(&draft.text, own);
    for (size_t i = 0; i < KM_COUNT(lists); i++)
        KM_TRY(add_rules(&draft, base, proposal, lists[i], err));
    KM_TRY(add_scenarios(&draft, km_arguments_task(arguments), proposal, err));
    km_buffer_add(out, km_buffer_slice(&draft.text));
    return KM_OK;
}

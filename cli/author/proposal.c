#include "cli/author/proposal.h"

#include "base/control/message.h"
#include "base/memory.h"
#include "cli/author/llm_answer.h"
#include "cli/author/proposal_shape.h"
#include "rules/policy.h"

enum { MAX_ENTRIES = 500, MAX_CITED = 8 };

/* An answer that is being read. `next` is the proposal as it will be if the answer has no fault. */
typedef struct {
    km_proposal next;
    km_arena *arena;
    bool has_rules;
    km_strings *faults;
} intake;

typedef km_status entry_reader(intake *in, const json_t *entry, km_citation cites, km_error *err);

const char *km_without_place(const char *message) {
    for (const char *at = message; (at = strchr(at, ':')) != NULL; at++) {
        size_t len = strspn(at, ":0123456789");
        if (len >= strlen(":1:1:") && at[len - 1] == ':' && at[len] == ' ')
            return at + len + 1;
    }
    return message;
}

/* In a policy of its own, so that the parser's complaint is known to be about this entry. */
static KM_RESULT parse_alone(const char *yaml, km_error *err) {
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_policy_file file = {.text = km_slice_of(yaml), .name = "", .path = "/policy.yaml", .home = "/home"};
    if (km_failed(km_policy_parse(&file, NULL, &policy, err)))
        return km_fail(err, KM_E_POLICY, "%s", km_without_place(err->reason));
    return KM_OK;
}

static KM_RESULT read_citation(intake *in, const json_t *cited, km_citation *out, km_error *err) {
    const km_intent *intent = in->next.intent;
    size_t count = json_is_array(cited) ? json_array_size(cited) : 1;
    for (size_t i = 0; i < count && count <= MAX_CITED; i++) {
        json_int_t number = json_integer_value(json_is_array(cited) ? json_array_get(cited, i) : cited);
        if (number < 1 || (size_t)number > intent->count)
            break;
        const km_sentence *sentence = &intent->sentences[number - 1];
        KM_APPEND(in->arena, out->items, out->count, sentence);
    }
    if (count > 0 && out->count == count)
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "\"sentence\" must be a number from 1 to %zu, or a list of up to %d of them",
                   intent->count, MAX_CITED);
}

static KM_RESULT read_rule(intake *in, const json_t *entry, km_citation cites, km_error *err) {
    static const km_shape lists[] = {{"allow", km_host_rule_shape},
                                     {"deny", km_host_rule_shape},
                                     {"escalate", km_host_rule_shape},
                                     {"commands", km_command_rule_shape}};
    const km_shape *list = NULL;
    for (size_t i = 0; i < KM_COUNT(lists); i++)
        if (json_is_object(json_object_get(entry, lists[i].key)))
            list = &lists[i];
    if (list == NULL || json_object_size(entry) != 2)
        return km_fail(err, KM_E_POLICY,
                       "a rule has \"sentence\", one object under \"allow\", \"deny\", \"escalate\" or "
                       "\"commands\", and nothing else");
    KM_AUTO(km_buffer_drop) km_buffer members = {0};
    KM_TRY(km_shape_write(list->members, json_object_get(entry, list->key), &members, err));
    km_proposed_rule rule = {list->key, km_arena_text(in->arena, km_buffer_slice(&members)), cites};
    KM_AUTO(km_free_drop)
    char *yaml = km_format("{version: 1, tasks: {default: {%s: [{%s}]}}}", rule.list, rule.members);
    KM_TRY(parse_alone(yaml, err));
    KM_APPEND(in->arena, in->next.rules, in->next.rule_count, rule);
    return KM_OK;
}

static KM_RESULT pick(intake *in, const km_shape *shape, const json_t *entry, const char **out,
                      km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer members = {0};
    KM_TRY(km_shape_pick(shape, entry, &members, err));
    *out = km_arena_text(in->arena, km_buffer_slice(&members));
    return **out != '\0'
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "a scenario needs \"expect\", and \"request\" or \"command\"");
}

/* One that is said again changes nothing. */
static KM_RESULT add_scenario(intake *in, km_scenario scenario, km_error *err) {
    for (size_t i = 0; i < in->next.scenario_count; i++) {
        const km_scenario *known = &in->next.scenarios[i];
        if (strcmp(known->question, scenario.question) != 0)
            continue;
        if (strcmp(known->outcome, scenario.outcome) == 0)
            return KM_OK;
        return km_fail(err, KM_E_POLICY, "there is a scenario {%s, %s}, and it can't be changed",
                       known->question, known->outcome);
    }
    KM_APPEND(in->arena, in->next.scenarios, in->next.scenario_count, scenario);
    return KM_OK;
}

static KM_RESULT read_scenario(intake *in, const json_t *entry, km_citation cites, km_error *err) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach((json_t *)entry, key, value) {
        if (strcmp(key, "sentence") != 0 && !km_shape_has(km_question_shape, key) &&
            !km_shape_has(km_outcome_shape, key))
            return km_fail(err, KM_E_POLICY, "a model can't write the key \"%.80s\" here", key);
    }
    km_scenario scenario = {.cites = cites, .is_late = in->has_rules};
    KM_TRY(pick(in, km_question_shape, entry, &scenario.question, err));
    KM_TRY(pick(in, km_outcome_shape, entry, &scenario.outcome, err));
    KM_AUTO(km_free_drop)
    char *yaml = km_format("{version: 1, tests: [{%s, %s}]}", scenario.question, scenario.outcome);
    KM_TRY(parse_alone(yaml, err));
    return add_scenario(in, scenario, err);
}

/* Every faulty entry is named, since a model gets few chances. */
static void read_list(intake *in, const char *key, const json_t *list, entry_reader *read_entry) {
    if (!json_is_array(list) || json_array_size(list) > MAX_ENTRIES) {
        km_strings_adopt(in->faults,
                         km_format("\"%s\" must be a list of up to %d objects", key, MAX_ENTRIES));
        return;
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        km_citation cites = {0};
        km_error err;
        if (km_failed(read_citation(in, json_object_get(entry, "sentence"), &cites, &err)) ||
            km_failed(read_entry(in, entry, cites, &err)))
            km_strings_adopt(in->faults, km_format("entry %zu of \"%s\": %s", i + 1, key, err.reason));
    }
}

static void read_answer(intake *in, km_slice answer) {
    KM_AUTO(km_json_drop) json_t *root = NULL;
    km_error err;
    if (km_failed(km_llm_find_object(answer, in->has_rules ? "rules" : "scenarios", &root, &err))) {
        km_strings_add(in->faults, km_slice_of(err.reason));
        return;
    }
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(root, key, value) {
        if (strcmp(key, "scenarios") == 0)
            read_list(in, key, value, read_scenario);
        else if (in->has_rules && strcmp(key, "rules") == 0)
            read_list(in, key, value, read_rule);
        else
            km_strings_adopt(in->faults, km_format("a model can't write the key \"%.80s\" here", key));
    }
    if (in->faults->count == 0 && in->next.scenario_count == 0)
        km_strings_add(in->faults, KM_SLICE("there is no scenario"));
}

static void take(km_proposal *proposal, km_slice answer, bool has_rules, km_strings *faults) {
    intake in = {{.intent = proposal->intent,
                  .scenarios = proposal->scenarios,
                  .scenario_count = proposal->scenario_count},
                 &proposal->arena,
                 has_rules,
                 faults};
    read_answer(&in, answer);
    in.next.arena = proposal->arena;
    if (faults->count == 0)
        *proposal = in.next;
}

void km_proposal_take_scenarios(km_proposal *proposal, km_slice answer, km_strings *faults) {
    take(proposal, answer, false, faults);
}

void km_proposal_take_rules(km_proposal *proposal, km_slice answer, km_strings *faults) {
    take(proposal, answer, true, faults);
}

void km_proposal_drop(km_proposal *proposal) {
    km_arena_drop(&proposal->arena);
}

#include "cli/explain_conditions.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "rules/amount.h"
#include "rules/conditions.h"
#include "rules/git/rule.h"
#include "rules/json/rule.h"
#include "rules/rate.h"
#include "rules/registry/rule.h"

typedef struct {
    km_condition kind;
    const char *name;
    void (*describe)(const km_rule *rule, km_strings *demands);
} condition;

typedef struct listing {
    km_buffer *out;
    void (*add)(struct listing *list, const km_rule *rule, km_slice demand);
    const condition *current;
    size_t count;
} listing;

static void describe_rate(const km_rule *rule, km_strings *demands) {
    km_strings_adopt(demands, km_format("at most %" PRIu64 " in %.15g s", rule->rate->count,
                                        (double)rule->rate->period_ms / 1000));
}

static void describe_git(const km_rule *rule, km_strings *demands) {
    if (rule->git->push_count == 0)
        km_strings_add(demands, KM_SLICE("no push"));
    else
        km_strings_adopt(demands, km_format("a push only to %s, and no deletion", rule->git->listing));
}

static void describe_registry(const km_rule *rule, km_strings *demands) {
    const km_registry_rule *registry = rule->registry;
    if (registry->type == KM_REGISTRY_PYPI)
        km_strings_add(demands, KM_SLICE("only files that the index lists"));
    if (registry->min_age_ms > 0)
        km_strings_adopt(demands, km_format("only releases that are at least %s old",
                                            km_amount_format(KM_AMOUNT_TIME, registry->min_age_ms).text));
}

static void describe_json(const km_rule *rule, km_strings *demands) {
    for (size_t i = 0; i < rule->json->entry_count; i++)
        km_strings_add(demands, km_slice_of(rule->json->entries[i].text));
}

static const condition conditions[] = {{KM_CONDITION_RATE, "rate", describe_rate},
                                       {KM_CONDITION_GIT, "git", describe_git},
                                       {KM_CONDITION_REGISTRY, "registry", describe_registry},
                                       {KM_CONDITION_JSON, "json", describe_json}};

static bool list_rule(const km_rule *rule, void *user) {
    listing *list = user;
    KM_AUTO(km_strings_drop) km_strings demands = {0};
    list->current->describe(rule, &demands);
    for (size_t i = 0; i < demands.count; i++, list->count++)
        list->add(list, rule, km_slice_of(demands.items[i]));
    return true;
}

static void list_all(listing list, const km_task *task, const km_request_facts *request) {
    for (list.current = conditions; list.current < conditions + KM_COUNT(conditions); list.current++)
        km_conditions_visit(task, request, list.current->kind, list_rule, &list);
}

static void add_line(listing *list, const km_rule *rule, km_slice demand) {
    km_buffer_format(list->out, "\ncheck:  %s of %s: ", list->current->name, rule->name);
    km_text_add_printable(list->out, demand);
}

static void add_object(listing *list, const km_rule *rule, km_slice demand) {
    km_buffer_format(list->out, "%s{\"kind\":\"%s\",\"rule\":", list->count > 0 ? "," : "",
                     list->current->name);
    km_text_add_json(list->out, km_slice_of(rule->name));
    km_buffer_add_text(list->out, ",\"text\":");
    km_text_add_json(list->out, demand);
    km_buffer_add_byte(list->out, '}');
}

void km_conditions_add_text(km_buffer *out, const km_task *task, const km_request_facts *request) {
    list_all((listing){.out = out, .add = add_line}, task, request);
}

void km_conditions_add_json(km_buffer *out, const km_task *task, const km_request_facts *request) {
    km_buffer_add_byte(out, '[');
    list_all((listing){.out = out, .add = add_object}, task, request);
    km_buffer_add_byte(out, ']');
}

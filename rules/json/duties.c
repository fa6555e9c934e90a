#include "rules/json/duties.h"

#include <stdlib.h>

#include "base/memory.h"
#include "rules/conditions.h"
#include "rules/json/rule.h"
#include "rules/verdict.h"

static bool add_duty(const km_rule *rule, void *user) {
    km_json_duties *duties = user;
    duties->items = km_resize(duties->items, duties->count + 1, sizeof *duties->items);
    duties->items[duties->count++] = (km_json_duty){.rule = rule};
    return true;
}

km_json_duties km_json_duties_on(const km_task *task, const km_request_facts *request) {
    km_json_duties duties = {0};
    km_conditions_visit(task, request, KM_CONDITION_JSON, add_duty, &duties);
    return duties;
}

static bool has_entry(const km_json_duties *duties, const km_json_entry *entry) {
    for (size_t i = 0; i < duties->count; i++) {
        const km_json_rule *json = duties->items[i].rule->json;
        for (size_t j = 0; j < json->entry_count; j++)
            if (strcmp(json->entries[j].text, entry->text) == 0)
                return true;
    }
    return false;
}

bool km_json_duties_suffice(const km_json_duties *duties, const km_task *task,
                            const km_request_facts *request) {
    KM_AUTO(km_json_duties_drop) km_json_duties wanted = km_json_duties_on(task, request);
    for (size_t i = 0; i < wanted.count; i++) {
        const km_json_rule *json = wanted.items[i].rule->json;
        for (size_t j = 0; j < json->entry_count; j++)
            if (!has_entry(duties, &json->entries[j]))
                return false;
    }
    return true;
}

void km_json_duties_refuse(const km_json_duties *duties, km_code code, const char *flaw, km_verdict *out) {
    const char *name = duties->items[0].rule->name;
    km_verdict_deny(out, code, "rule %s must read this request as JSON, and the body %s", name, flaw);
    km_verdict_set_rule(out, name);
}

void km_json_duties_drop(km_json_duties *duties) {
    free(duties->items);
    *duties = (km_json_duties){0};
}

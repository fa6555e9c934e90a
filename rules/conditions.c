#include "rules/conditions.h"

typedef struct {
    km_conditions kinds;
    km_condition_fn *visit;
    void *user;
} tour;

static bool visit_each(const km_host_rules *rules, const km_question *asked, const tour *wanted) {
    for (size_t i = 0; i < rules->count; i++)
        for (size_t j = 0; j < rules->lists[i]->count; j++) {
            const km_rule *rule = rules->lists[i]->rules[j];
            if ((rule->conditions & wanted->kinds) != 0 && km_question_may_mean(asked, rule) &&
                !wanted->visit(rule, wanted->user))
                return false;
        }
    return true;
}

static void visit_all(const km_question *asked, void *wanted) {
    km_question widened = *asked;
    widened.method |= asked->request->overrides;
    if (visit_each(asked->allow, &widened, wanted))
        visit_each(asked->escalate, &widened, wanted);
}

void km_conditions_visit(const km_task *task, const km_request_facts *request, km_condition kind,
                         km_condition_fn *visit, void *user) {
    km_question_ask(km_question_of(task, request), visit_all, &(tour){kind, visit, user});
}

static bool add_kinds(const km_rule *rule, void *kinds) {
    *(km_conditions *)kinds |= rule->conditions;
    return true;
}

km_conditions km_conditions_on(const km_question *asked) {
    km_conditions kinds = 0;
    if (asked->task->conditions != 0)
        visit_all(asked, &(tour){asked->task->conditions, add_kinds, &kinds});
    return kinds;
}

/* What the rules ask of a request besides its host, method and path. Every condition of every `allow` or
 * `escalate` rule that may cover the request applies, so a broader rule can't switch one off. */
#pragma once

#include "rules/decide.h"
#include "rules/question.h"

/* Returns false to hear of no more. The rule lives as long as its policy. */
typedef bool km_condition_fn(const km_rule *rule, void *user);

/* Shows each rule that puts a condition of this kind on the request. */
void km_conditions_visit(const km_task *task, const km_request_facts *request, km_condition kind,
                         km_condition_fn *visit, void *user);
/* The kinds that any rule puts on it. */
km_conditions km_conditions_on(const km_question *asked);

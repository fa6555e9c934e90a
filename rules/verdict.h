/* Fills in the verdicts that allow or escalate. */
#pragma once

#include "rules/decide.h"

/* The reason is `parts` joined, up to a NULL. Every request comes this way, so it doesn't use printf. */
void km_verdict_allow(km_verdict *out, const char *rule, const char *const *parts);
void km_verdict_escalate(km_verdict *out, const char *rule, const char *const *parts);
void km_verdict_learn(km_verdict *out, const char *what, const km_task *task);
/* NULL is no rule. */
void km_verdict_set_rule(km_verdict *verdict, const char *rule);

/* The `json` rules that cover one request, and what they took out of it. */
#pragma once

#include "rules/decide.h"
#include "rules/rule_set.h"

typedef struct {
    const km_rule *rule;
    bool has_removed;
} km_json_duty;

/* It borrows from the rules' policy. */
typedef struct {
    km_json_duty *items;
    size_t count;
    uint64_t removed; /* parts; one within another is not counted */
} km_json_duties;

km_json_duties km_json_duties_on(const km_task *task, const km_request_facts *request);
/* Does `task` ask nothing of the request that these don't? */
bool km_json_duties_suffice(const km_json_duties *duties, const km_task *task,
                            const km_request_facts *request);
/* For a body that they can't be applied to. `flaw` follows "the body". */
void km_json_duties_refuse(const km_json_duties *duties, km_code code, const char *flaw, km_verdict *out);
void km_json_duties_drop(km_json_duties *duties);

/* An entry of `commands`. */
#pragma once

#include "rules/policy.h"
#include "rules/regex.h"

typedef enum { KM_ARGUMENT_LITERAL, KM_ARGUMENT_REGEX, KM_ARGUMENT_UNDER } km_argument_kind;

typedef struct {
    km_argument_kind kind;
    const char *text; /* the literal, the pattern or the folder */
    const km_regex *regex;
} km_argument_rule;

struct km_command_rule {
    const char *name; /* its id or place */
    const char *run;  /* as the plan has it */
    bool is_folder, escalates;
    const km_argument_rule *arguments;
    size_t argument_count;
    bool allows_more; /* it has no `args`, or they end with "..." */
};

static inline bool km_command_rule_reads_arguments(const km_command_rule *rule) {
    return rule->argument_count > 0 || !rule->allows_more;
}

/* The text of the policy that a proposal makes of the user's own. */
#pragma once

#include "cli/arguments.h"
#include "cli/author/proposal.h"

/* What the rules are added to. */
typedef struct {
    const km_arguments *arguments; /* which name its file, the task, the intent and the model */
    km_buffer text;                /* in UTF-8 */
    uint64_t last_id;              /* of the rules that it has from an earlier compiling */
} km_compile_base;

/* The file of --policy, or else an empty policy. */
KM_RESULT km_compile_base_read(const km_arguments *arguments, km_compile_base *out, km_error *err);
void km_compile_base_drop(km_compile_base *base);

typedef struct {
    char text[32];
} km_compiled_id;

km_compiled_id km_compiled_rule_id(const km_compile_base *base, size_t index);
/* Adds a line for each sentence that led to no rule. */
void km_compiled_list_unused(const km_proposal *proposal, km_strings *lines);
/* The base's text, with the rules after its own and the scenarios after its own tests. */
KM_RESULT km_compiled_write(const km_compile_base *base, const km_proposal *proposal, km_buffer *out,
                            km_error *err);

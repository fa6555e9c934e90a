/* Asks a model for scenarios, then for rules, and has it repair what fails. */
#pragma once

#include "cli/author/llm_post.h"
#include "cli/author/verify.h"

enum { KM_MAX_REPAIRS = 3 };

/* Fails if the endpoint or the base does. Otherwise `text` is a policy that passed, unless there are
 * `faults`: those of the model's last answer. */
KM_RESULT km_compile_loop(const km_llm *llm, const km_compile_base *base, km_proposal *proposal,
                          km_buffer *text, km_faults *faults, km_error *err);

/* All that `compile` says to a model. */
#pragma once

#include "base/buffer.h"
#include "cli/author/intent.h"

extern const char km_scenario_instructions[], km_rule_instructions[];

void km_prompt_intent(const km_intent *intent, km_buffer *out);
void km_prompt_repair(const km_strings *faults, km_buffer *out);

/* Commands that people write down, in `tests` and for `explain`, and what the gate would do with them. */
#pragma once

#include "rules/decide.h"

/* Looks at this machine's PATH and working directory. A command that is not found there is denied. */
void km_decide_sample_command(const km_task *task, const km_strings *argv, km_verdict *out);

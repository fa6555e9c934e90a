/* Prints variables as NAME=value lines, unquoted, as `docker --env-file` reads them. */
#pragma once

#include "base/status.h"
#include "base/strings.h"

/* Fails, naming the variable, if a line can't carry one of them. */
KM_RESULT km_variable_lines_check(const km_strings *variables, km_error *err);
/* Prints and flushes all of them, or after that check none. Of two with one name, the later holds. */
KM_RESULT km_variable_lines_print(const km_strings *variables, km_error *err);

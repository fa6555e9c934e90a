/* The command's environment, as a list of NAME=value. */
#pragma once

#include "base/strings.h"

/* Later sources win: defaults, what passes from `outer`, HOME, the CA's and git's variables, and then `set`.
 */
void km_environment_compose(char *const *outer, const char *home, const km_strings *pass,
                            const km_strings *set, km_strings *out);
/* The variable's value, or NULL. */
const char *km_environment_get(const km_strings *environment, const char *name);

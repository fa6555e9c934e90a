/* Keeps the dynamic loader from running other code under an allowed program's name. */
#pragma once

#include "sandbox/gate/catalogue.h"

/* Whether the file is the loader or a library. Executed directly, the loader runs any program it is given. */
bool km_loader_is_at(const char *path);
/* Adds those of the NAME=value entries that tell the loader where to find code. */
void km_loader_variables(const km_strings *environment, km_strings *out);
/* NULL, or why one of those could bring in code that the sandbox wrote; to be freed. */
char *km_loader_refusal(const km_catalogue *catalogue, km_viewpoint *from, const km_strings *variables);

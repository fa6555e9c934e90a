/* Finds and reads the policy that the command line and the environment choose. */
#pragma once

#include "cli/arguments.h"

/* To be freed; NULL for the empty policy. */
char *km_policy_choose_file(const km_arguments *arguments);
KM_RESULT km_policy_load(const km_arguments *arguments, const km_policy **out, km_error *err);
/* The same for a server, whose callers each have their own "~". Adds to `dossier` all that was read, for
 * km_policy_parse_dossier. */
KM_RESULT km_policy_load_dossier(const km_arguments *arguments, km_buffer *dossier, const km_policy **out,
                                 km_error *err);
/* Reads `text` as if it were in the file that --policy names, or without that in the working directory. */
KM_RESULT km_policy_parse_text(const km_arguments *arguments, km_slice text, const km_policy **out,
                               km_error *err);
/* Says what went wrong: a policy error in the FILE:LINE:COLUMN form that editors read, others as usual. */
void km_policy_complain(const km_error *err);

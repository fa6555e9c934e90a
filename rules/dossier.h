/* All that one reading of a policy took in, so that a process that can't open files can make the same policy.
 * It passes only between processes of one program, and may hold passwords as the files do. */
#pragma once

#include "rules/policy.h"

/* As km_policy_parse, and adds to `dossier` the file, the options and what their includer supplied. */
KM_RESULT km_policy_parse_into_dossier(const km_policy_file *file, const km_policy_options *options,
                                       km_buffer *dossier, const km_policy **out, km_error *err);
KM_RESULT km_policy_parse_dossier(km_slice dossier, const km_policy **out, km_error *err);

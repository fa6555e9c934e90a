/* Writes the CA's bundle to a file, for a workload whose files keymoat doesn't make. */
#pragma once

#include "cli/arguments.h"

/* To --ca-file, in place, so that a mount of that file sees it. `*path` is absolute, and to be freed. */
KM_RESULT km_ca_file_write(const km_arguments *arguments, km_slice bundle, char **path, km_error *err);
/* To a new file in the folder for temporary ones. `*path` is set if the file was made, also on failure. */
KM_RESULT km_ca_file_write_scratch(km_slice bundle, char **path, km_error *err);

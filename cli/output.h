/* Where a command's product goes: standard output, or the file that -o names. */
#pragma once

#include "cli/arguments.h"

/* A new file's permissions, before the umask. */
typedef enum { KM_OUTPUT_PUBLIC = 0644, KM_OUTPUT_PRIVATE = 0600 } km_output_mode;

/* Fails now if km_output_write would refuse the file, so that no slow or costly work is done for nothing. */
KM_RESULT km_output_check(const km_arguments *arguments, km_error *err);
/* The file appears whole or not at all, and no link is followed on the way to it. One that exists is replaced
 * only with --force, and keeps its permissions. */
KM_RESULT km_output_write(const km_arguments *arguments, km_slice content, km_output_mode mode,
                          km_error *err);

/* Finds and reads the files that a policy includes. */
#pragma once

#include <sys/stat.h>

#include "rules/policy.h"

typedef struct {
    km_includer includer;
    struct stat policy; /* which a pattern may match, but never includes */
} km_policy_files;

KM_RESULT km_policy_files_init(km_policy_files *files, const char *policy_path, km_error *err);

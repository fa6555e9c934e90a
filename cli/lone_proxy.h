/* Starts a keeper and a proxy for one run, as children of the launcher. */
#pragma once

#include "cli/arguments.h"

/* Both end when `*control_socket` is closed. `log_path`, unless it is NULL, gets a text to be freed. */
KM_RESULT km_lone_proxy_start(const km_arguments *arguments, const km_policy *policy, int *control_socket,
                              char **log_path, km_error *err);

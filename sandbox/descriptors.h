/* The three descriptors that the command inherits. */
#pragma once

#include "base/status.h"

/* Fails if one is a way to the host's files, processes or network. */
KM_RESULT km_descriptors_check(km_error *err);
/* Lets a command that runs under another id reopen those that are pipes, as `> /dev/stdout` does. */
KM_RESULT km_descriptors_share_pipes(km_error *err);

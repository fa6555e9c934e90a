/* The system calls that a sandbox is refused. */
#pragma once

#include "base/status.h"

/* Binds the calling process and all that it starts, for good. */
KM_RESULT km_syscall_filter_load(km_error *err);

/* Where runsc runs: user and mount namespaces within the sandbox's, with the view as one folder of a root
 * that the command never sees. runsc is root there, but the kernel locks every mount that it inherits. */
#pragma once

#include "sandbox/sandbox.h"

#define KM_STAGE_VIEW "/view"
/* keymoat's own program, as gVisor finds it. */
#define KM_STAGE_GUEST "/dev/keymoat"

/* Two steps of init, which do nothing without gVisor. The first is before it takes the sandbox's ids, and the
 * second in the new root, with its capabilities. */
KM_RESULT km_stage_keep_program(km_sandbox *sandbox, km_error *err);
KM_RESULT km_stage_prepare(km_sandbox *sandbox, km_error *err);
/* In the process that will become runsc. It closes all but the standard descriptors and `keep`. */
KM_RESULT km_stage_enter(const km_identity *identity, int keep, km_error *err);

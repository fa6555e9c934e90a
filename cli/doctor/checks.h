/* What keymoat needs of a machine. Each check does what a launch does, and fails with the launch's message.
 */
#pragma once

#include "base/status.h"

/* The only one that goes by a version: the others don't use all that keymoat does. */
KM_RESULT km_check_kernel(km_error *err);
KM_RESULT km_check_namespaces(km_error *err);
KM_RESULT km_check_redirect(km_error *err);
KM_RESULT km_check_proc(km_error *err);
/* For root, of the working directory. */
KM_RESULT km_check_idmap(km_error *err);
KM_RESULT km_check_overlay(km_error *err);
KM_RESULT km_check_landlock(km_error *err);
KM_RESULT km_check_notifications(km_error *err);
KM_RESULT km_check_launch(km_error *err);
KM_RESULT km_check_gate(km_error *err);
KM_RESULT km_check_gvisor(km_error *err);

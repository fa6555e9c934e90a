/* Reads what the proxy's plan says of caps, files, commands and the monitor. */
#pragma once

#include "sandbox/plan.h"

/* False if the reply to `open` is malformed, or asks for a control that this launcher doesn't know. */
bool km_plan_read_scope(const json_t *reply, km_plan *plan);
/* A server leaves "~" to the launcher. `home` is NULL if the user has none. */
KM_RESULT km_plan_settle_home(km_plan *plan, const char *home, km_error *err);
void km_plan_drop_scope(km_plan *plan);

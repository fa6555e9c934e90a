/* Keeps the guarded files guarded while the command runs, where a mount alone can't. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct km_sentry km_sentry;

KM_RESULT km_sentry_open(km_supervisor *supervisor, km_sentry **out, km_error *err);
/* Takes a last look, once no process is left. Also for NULL. */
void km_sentry_close(km_sentry *sentry);

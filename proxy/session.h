/* A control connection: a launcher's, with the run that it opens, starts and finishes, or an operator's
 * (docs/control.md). */
#pragma once

#include "proxy/door.h"

/* For a lone run's launcher; the fleet closes when it goes. Takes over the socket on success. */
KM_RESULT km_session_begin(km_worker *worker, int socket, km_error *err);
/* For whoever comes to the control door. The least busy worker gets them. */
km_door_host km_session_welcome;
/* For a proxy that could not start: waits for the first request, and answers it with the cause. */
void km_session_refuse(int socket, const km_error *why);

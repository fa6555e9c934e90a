/* A launcher's control connection, and the run that it opens, starts and finishes (docs/control.md). */
#pragma once

#include "proxy/worker.h"

/* Takes over the socket on success. The session ends itself when the launcher goes. */
KM_RESULT km_session_begin(km_worker *worker, int socket, km_error *err);
/* For a proxy that could not start: waits for the first request, and answers it with the cause. */
void km_session_refuse(int socket, const km_error *why);

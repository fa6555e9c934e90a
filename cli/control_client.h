/* A command's connection to a control socket. */
#pragma once

#include <sys/un.h>

#include "base/control/message.h"

KM_RESULT km_control_address(const char *path, struct sockaddr_un *out, km_error *err);
KM_RESULT km_control_connect(const char *path, int *socket, km_error *err);
/* Sends `op` with the members of `request`, which it takes over, and waits for the reply; -1 is no time-out.
 * A refusal fails with the proxy's message, and `reply` is then set too. */
KM_RESULT km_control_ask(int socket, const char *op, json_t *request, int timeout_ms, json_t **reply,
                         km_error *err);

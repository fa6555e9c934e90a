/* Tells the user of a pending approval. */
#pragma once

#include <jansson.h>

/* `event` is the proxy's `pending`, and `socket` the control socket that it came over. */
void km_announce_pending(const json_t *event, int socket);

/* Tells the user of a pending approval. */
#pragma once

#include <jansson.h>

/* `event` is the proxy's `pending`, and `socket_path` is NULL in a lone run. */
void km_announce_pending(const json_t *event, const char *socket_path);

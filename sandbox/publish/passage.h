/* One connection from the host to a published port: dialled inside, then copied both ways unread. */
#pragma once

#include <poll.h>

#include "base/control/socket.h"

enum { KM_PASSAGE_WATCHES = 2, KM_PASSAGE_DESCRIPTORS = 3 };

typedef struct km_passage km_passage;

/* Takes over `client`, and `sockets`: unconnected ones of the sandbox's network, to be tried in order.
 * NULL if none can be dialled; the client has then been reset. */
km_passage *km_passage_new(int client, km_fds *sockets, uint16_t port);
void km_passage_watch(const km_passage *passage, struct pollfd out[KM_PASSAGE_WATCHES]);
/* Does what the result of the poll allows. False once there is nothing left to do. */
bool km_passage_advance(km_passage *passage, const struct pollfd polled[KM_PASSAGE_WATCHES]);
/* Whether the server has ended its side, and all that it sent is on its way to the client. */
bool km_passage_has_answered(const km_passage *passage);
/* Unless it has answered and nothing broke, both ends see a reset. */
void km_passage_free(km_passage *passage);

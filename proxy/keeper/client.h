/* The proxy's end of the socket to the keeper. */
#pragma once

#include "base/buffer.h"
#include "base/control/socket.h"
#include "proxy/keeper/protocol.h"
#include "proxy/keeper/reading.h"
#include "proxy/wire/loop.h"

typedef struct km_keeper_client km_keeper_client;

typedef struct {
    km_error error; /* KM_E_NONE on success */
    uint64_t stamp;
    km_fds fds; /* closed afterwards, unless taken */
} km_keeper_answer;

typedef void km_answered_fn(void *owner, km_keeper_answer *answer);

/* Waits for the answer. Only for a socket that has no client. */
KM_RESULT km_keeper_ask_now(int socket, km_ask ask, km_keeper_answer *answer, km_error *err);
KM_RESULT km_keeper_ask_for_descriptor(int socket, km_ask ask, int *fd, km_error *err);
/* Reads the answer's file at `index`. */
KM_RESULT km_keeper_answer_read(const km_keeper_answer *answer, size_t index, km_buffer *out, km_error *err);
KM_RESULT km_keeper_answer_reading(const km_keeper_answer *answer, km_reading *out, km_error *err);
void km_keeper_answer_drop(km_keeper_answer *answer);

/* The socket stays the caller's. */
KM_RESULT km_keeper_client_new(km_loop *loop, int socket, km_keeper_client **out, km_error *err);
void km_keeper_client_free(km_keeper_client *client);
/* `on_answer` is always called later, once, unless the owner's requests are cancelled. */
void km_keeper_ask(km_keeper_client *client, km_keeper_request request, km_answered_fn *on_answer,
                   void *owner);
void km_keeper_cancel(km_keeper_client *client, const void *owner);

/* The keeper's side of one request. */
#pragma once

#include <poll.h>

#include "base/control/socket.h"
#include "proxy/keeper/keeper.h"
#include "proxy/keeper/protocol.h"

typedef struct {
    struct pollfd items[KM_KEEPER_MAX_LINES];
    size_t count;
} km_keeper_lines;

typedef struct {
    const km_keeper_config *config;
    km_keeper_lines *lines;
    int socket;
    km_keeper_request request;
    km_fds fds;
    uint64_t stamp;
    bool is_left_to_child; /* which answers in the keeper's place */
} km_call;

typedef km_status km_answer_fn(km_call *call, km_error *err);

KM_RESULT km_call_attach(km_call *call, km_slice bytes, km_error *err);
/* Sends the outcome, with the descriptors unless it is a failure. False, with errno, if it can't. */
bool km_call_reply(km_call *call, km_status status, const km_error *err);
/* Has a child process run `answer` and reply, so that the keeper's other answers don't wait for it. */
KM_RESULT km_call_leave_to_child(km_call *call, km_answer_fn *answer, km_error *err);
/* The secret that the request names, if the keeper may hand it out. */
KM_RESULT km_call_secret(const km_call *call, const km_secret_spec **out, km_error *err);
/* The task or tool that it is for; NULL if there is none. */
const km_task *km_call_task(const km_call *call);

/* Milliseconds by a clock that never goes back. */
uint64_t km_keeper_now_ms(void);

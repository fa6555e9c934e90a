/* Puts an operator's op to the server in --socket, or else to all of the user's lone runs at once. */
#pragma once

#include "base/control/message.h"
#include "cli/arguments.h"

typedef struct {
    const char *op;
    json_t *members;       /* borrowed, or NULL */
    bool ends_at_first_ok; /* the op names something that only one proxy can have */
    bool waits; /* the proxy is given the time-out as `wait_ms`, and gets a little longer to reply */
} km_operator_request;

typedef struct {
    json_t *granted; /* an array of the replies that are `ok` */
    size_t silent;   /* how many lone runs gave no answer; the user has been told of each */
} km_operator_replies;

/* The failure `not-found` is passed over. Any other becomes this function's, and leaves `out` valid. */
KM_RESULT km_operator_ask(const km_arguments *arguments, const km_operator_request *request,
                          km_operator_replies *out, km_error *err);
/* A new array, with the items of the array `member` of every reply. */
json_t *km_operator_gather(const km_operator_replies *replies, const char *member);
void km_operator_replies_drop(km_operator_replies *replies);
/* Says why, and returns the exit status: 1 if a proxy refused, 2 for bad usage or a server out of reach. */
int km_operator_complain(const km_error *err);

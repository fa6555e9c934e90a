/* Issues a token with no server, for one who can read the policy and its CA's key. */
#pragma once

#include "cli/arguments.h"
#include "proxy/gateway/issue.h"

/* This process's user is the issuer. `reply` is as a server's would be. */
KM_RESULT km_token_issue_offline(const km_arguments *arguments, km_token_order order, json_t **reply,
                                 km_error *err);

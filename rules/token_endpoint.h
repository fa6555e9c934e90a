/* The `token_url` of a task's secret gives out real tokens, so no request of the sandbox's ever reaches it.
 */
#pragma once

#include "rules/decide.h"

/* Is this a POST to exactly the endpoint of a login? keymoat answers that itself, whatever the rules say. */
bool km_is_login_refresh(const km_secret_spec *secret, const km_request_facts *request);
/* True, with an allow, if it is so for one of the task's logins. */
bool km_decide_login_refresh(const km_task *task, const km_request_facts *request, km_verdict *out);

/* True if it has decided, in place of the `allow` rules. It refuses any request that a server might take to
 * be for an endpoint, on any port. With no `request`, it lets a lookup (port 0) or a connection that no rule
 * covers come as far as keymoat, if a login's refresh may follow. */
bool km_decide_token_endpoint(const km_task *task, const km_host *host, uint16_t port,
                              const km_request_facts *request, bool has_rule, km_verdict *out);

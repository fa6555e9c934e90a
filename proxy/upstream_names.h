/* A host's addresses, as the policy's `upstream` has them found. */
#pragma once

#include "proxy/wire/resolver.h"
#include "rules/policy.h"

/* As km_resolve, but a literal or a name in `upstream.hosts` needs no lookup, and `upstream.dns` takes the
 * place of the machine's servers. */
km_resolve_state km_upstream_resolve(const km_policy *policy, km_resolver *resolver, km_name_sources machine,
                                     const km_host *host, km_job *job, km_addresses *out, km_error *err);
/* A name in `upstream.hosts` would mean nothing to the proxy. */
bool km_upstream_goes_by_proxy(const km_policy *policy, const km_host *host);

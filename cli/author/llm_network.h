/* What the upstream client needs of the machine and the policy. A keeper reads it, as for a run. */
#pragma once

#include <openssl/types.h>

#include "proxy/wire/host_files.h"
#include "rules/policy.h"

typedef struct {
    const km_policy *policy; /* borrowed */
    X509_STORE *roots;
    km_resolver_settings resolver;
    km_buffer hosts_file;
    km_buffer proxy_authorization;
} km_llm_network;

/* The proxy's login is read only with `needs_proxy`, since that may run a command. */
KM_RESULT km_llm_network_load(const km_policy *policy, bool needs_proxy, km_llm_network *out, km_error *err);
void km_llm_network_drop(km_llm_network *network);

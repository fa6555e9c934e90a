#include "proxy/upstream_names.h"

static km_resolver_settings choose_servers(const km_policy *policy, km_resolver_settings settings) {
    if (policy->upstream.dns_count > 0)
        settings.servers.count = 0;
    for (size_t i = 0; i < KM_MIN(policy->upstream.dns_count, KM_ADDRESSES_MAX); i++) {
        settings.ports[i] = policy->upstream.dns[i].port;
        km_addresses_add(&settings.servers, &policy->upstream.dns[i].address);
    }
    return settings;
}

km_resolve_state km_upstream_resolve(const km_policy *policy, km_resolver *resolver, km_name_sources machine,
                                     const km_host *host, km_job *job, km_addresses *out, km_error *err) {
    const km_pinned_host *pinned = km_policy_pinned(policy, host);
    out->count = 0;
    if (host->is_literal) {
        km_addresses_add(out, &host->address);
    } else if (pinned != NULL) {
        for (size_t i = 0; i < pinned->address_count; i++)
            km_addresses_add(out, &pinned->addresses[i]);
    } else {
        km_resolver_settings settings = choose_servers(policy, *machine.settings);
        return km_resolve(resolver, &(km_name_sources){&settings, machine.hosts_file}, host, job, out, err);
    }
    return KM_RESOLVE_DONE;
}

bool km_upstream_goes_by_proxy(const km_policy *policy, const km_host *host) {
    return policy->upstream.has_proxy && km_policy_pinned(policy, host) == NULL;
}

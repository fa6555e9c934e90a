/* `upstream` and `dns`. */
#include "base/sandbox_network.h"
#include "rules/parse/fields.h"
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

enum { DNS_PORT = 53, LONGEST_RANGE_BITS = 128 - 8 };

static KM_RESULT read_ca(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_file_path(builder, text, &builder->policy->upstream.ca_path, err);
}

/* A metadata address is fine here: some clouds have their resolver on one, and the sandbox can't reach it. */
static KM_RESULT read_dns_server(km_builder *builder, km_slice text, km_error *err) {
    km_host_pattern host;
    km_dns_server server;
    if (km_failed(km_parse_host_pattern(&builder->scratch, text, &host, err)) ||
        !km_address_parse(host.name, &server.address))
        return km_fail(err, KM_E_POLICY, "a DNS server is ADDRESS or ADDRESS:PORT, not '%.*s'",
                       KM_QUOTED(text));
    server.port = host.port != 0 ? host.port : DNS_PORT;
    KM_APPEND(builder->arena, builder->policy->upstream.dns, builder->policy->upstream.dns_count, server);
    return KM_OK;
}

static KM_RESULT read_pinned_address(km_builder *builder, km_slice text, km_error *err) {
    km_address address;
    if (!km_address_parse(text, &address))
        return km_fail(err, KM_E_POLICY, "expected an IP address with no port, not '%.*s'", KM_QUOTED(text));
    KM_TRY(km_refuse_metadata(text, err));
    KM_APPEND(builder->arena, builder->pinned->addresses, builder->pinned->address_count, address);
    return KM_OK;
}

static KM_RESULT read_pinned_host(km_builder *builder, const km_node *node, km_error *err) {
    km_index *by_name = &builder->snapshot->pinned_hosts;
    km_host_pattern host;
    KM_TRY(km_parse_host_pattern(builder->arena, node->key->text, &host, err));
    if (host.is_literal || host.covers_subdomains || host.port != 0)
        return km_fail(err, KM_E_POLICY,
                       "'upstream.hosts' goes from a name, with no * or port, to its addresses");
    KM_TRY(km_refuse_metadata(host.name, err));
    if (km_index_get(by_name, host.name) != NULL)
        return km_fail(err, KM_E_POLICY, "the name %s is repeated", host.name.ptr);
    km_pinned_host *pinned = builder->pinned = KM_ARENA_NEW(builder->arena, km_pinned_host);
    pinned->name = host.name.ptr;
    km_field addresses = {pinned->name, .text = read_pinned_address, .flags = KM_LIST | KM_NOT_EMPTY};
    KM_TRY(km_read_field(builder, node, &addresses, err));
    km_index_put(by_name, builder->arena, host.name, pinned);
    KM_APPEND(builder->arena, builder->policy->upstream.hosts, builder->policy->upstream.host_count, *pinned);
    return KM_OK;
}

KM_RESULT km_read_upstream(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"ca", .text = read_ca},
        {"dns", .text = read_dns_server, .flags = KM_LIST},
        {"hosts", .node = read_pinned_host, .flags = KM_NAMED},
        {"proxy", .text = km_read_proxy_url},
        {"proxy_auth", .text = km_read_proxy_auth},
        {"resolve", .text = km_read_resolve},
    };
    return km_read_fields(builder, node, "'upstream'", fields, KM_COUNT(fields), err);
}

/* A connection to one of these would not reach the proxy as an ordinary one. */
static KM_RESULT refuse_special_addresses(const km_range *range, km_error *err) {
    const struct {
        km_range range;
        const char *name;
    } special[] = {
        {{km_address_from_v4(0), 96 + 8}, "0.0.0.0/8"},
        {{km_address_from_v4(0x7f000000), 96 + 8}, "loopback"},
        {{km_address_from_v4(0xa9fe0000), 96 + 16}, "the cloud metadata range"},
        {{km_address_from_v4(0xe0000000), 96 + 4}, "multicast"},
        {{km_address_from_v4(KM_SANDBOX_ADDRESS), 96 + 32}, "the sandbox's own address"},
    };
    for (size_t i = 0; i < KM_COUNT(special); i++)
        if (km_range_has(range, &special[i].range.first) || km_range_has(&special[i].range, &range->first))
            return km_fail(err, KM_E_POLICY, "'dns.range' can't overlap %s", special[i].name);
    return KM_OK;
}

static KM_RESULT read_range(km_builder *builder, km_slice text, km_error *err) {
    km_range *range = &builder->policy->made_up_range;
    KM_TRY(km_parse_range(text, range, err));
    if (!km_address_is_v4(&range->first) || range->bits > LONGEST_RANGE_BITS)
        return km_fail(err, KM_E_POLICY, "'dns.range' must be an IPv4 range of at least 256 addresses (/24)");
    return refuse_special_addresses(range, err);
}

KM_RESULT km_read_dns(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {{"range", .text = read_range}};
    return km_read_fields(builder, node, "'dns'", fields, KM_COUNT(fields), err);
}

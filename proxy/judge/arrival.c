#include "proxy/judge/arrival.h"

#include "proxy/secrets/percent.h"

static bool is_absent_or(const km_host *given, const km_host *host) {
    return given->len == 0 || km_host_eq(given, host);
}

/* Some proxies escape more of a target than its client did. */
static bool is_same_target(km_slice a, km_slice b) {
    KM_AUTO(km_buffer_drop) km_buffer first = {0};
    KM_AUTO(km_buffer_drop) km_buffer second = {0};
    km_percent_decode(a, '+', &first);
    km_percent_decode(b, '+', &second);
    return km_slice_eq(km_buffer_slice(&first), km_buffer_slice(&second));
}

static bool has_known_length(const km_head *request) {
    return request->has_length || !request->has_body;
}

const char *km_arrival_difference(const km_arrival *arrival, const km_origin *origin, const km_head *sent) {
    const km_head *request = arrival->request;
    km_host host;
    uint16_t port = 0;
    if (!km_authority_parse(request->authority, &host, &port) || !km_host_eq(&host, &origin->host) ||
        !is_absent_or(&arrival->server_name, &host) || !is_absent_or(&arrival->tunnel_host, &host))
        return "its host";
    if (arrival->is_tls != origin->is_tls)
        return "its scheme";
    if ((port != 0 ? port : km_default_port(arrival->is_tls)) != origin->port ||
        (arrival->tunnel_port != 0 && arrival->tunnel_port != origin->port))
        return "its port";
    if (!km_slice_eq(request->method, sent->method))
        return "its method";
    if (!is_same_target(request->target, sent->target))
        return "its target";
    if (has_known_length(request) && has_known_length(sent) && request->length != sent->length)
        return "its body";
    return NULL;
}

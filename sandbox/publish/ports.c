#include "sandbox/publish/ports.h"

#include "base/memory.h"
#include "base/sandbox_network.h"

static bool read_port(km_slice digits, uint16_t *out) {
    uint64_t number = 0;
    bool is_port = km_slice_number(digits, UINT16_MAX, &number) && number > 0;
    *out = (uint16_t)number;
    return is_port;
}

static KM_RESULT add_pair(const char *text, km_ports *ports, km_error *err) {
    km_slice rest = km_slice_of(text);
    km_slice first = km_slice_cut(&rest, ':');
    km_port_pair pair;
    if (!read_port(first, &pair.on_host) ||
        !read_port(strchr(text, ':') != NULL ? rest : first, &pair.inside))
        return km_fail(err, KM_E_USAGE,
                       "--publish takes PORT or HOST_PORT:PORT, from 1 to 65535, not '%.80s'; the address is "
                       "always the host's loopback",
                       text);
    if (pair.inside == KM_SANDBOX_PROXY_PORT)
        return km_fail(err, KM_E_USAGE, "--publish can't have the sandbox's port 53, which is keymoat's own");
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].on_host == pair.on_host)
            return km_fail(err, KM_E_USAGE, "--publish names the host's port %u twice", pair.on_host);
    if (ports->count == KM_PORTS_MAX)
        return km_fail(err, KM_E_USAGE, "--publish takes at most %d ports", KM_PORTS_MAX);
    ports->items[ports->count++] = pair;
    return KM_OK;
}

KM_RESULT km_ports_parse(const km_strings *texts, km_ports *out, km_error *err) {
    out->count = 0;
    for (size_t i = 0; i < texts->count; i++)
        KM_TRY(add_pair(texts->items[i], out, err));
    return KM_OK;
}

void km_ports_add_controls(const km_ports *ports, km_strings *controls) {
    for (const km_port_pair *pair = ports->items; pair < ports->items + ports->count; pair++)
        km_strings_adopt(controls, pair->on_host == pair->inside
                                       ? km_format("publish:%u", pair->inside)
                                       : km_format("publish:%u:%u", pair->on_host, pair->inside));
}

/* The records of lookups, connections and requests. */
#include "base/sandbox_network.h"
#include "cli/author/witness_state.h"
#include "rules/rule_set.h"

#define NO_TARGET "its host or port is not valid"

typedef struct {
    km_host host;
    uint16_t port;
} target;

static bool read_host(const km_witness *witness, km_host *out) {
    return km_host_parse(km_slice_of(km_witness_text(witness->record, "host")), out);
}

static bool read_target(const km_witness *witness, target *out) {
    uint64_t port = 0;
    bool is_valid = km_witness_count(witness->record, "port", &port) && port > 0 && port <= UINT16_MAX;
    out->port = (uint16_t)port;
    return read_host(witness, &out->host) && is_valid;
}

static bool has_code(const km_witness *witness, km_code code) {
    return km_witness_says(witness, "code", km_code_name(code));
}

static void mark(const km_witness *witness, km_index *index, const km_host *host, uint16_t port,
                 km_code code) {
    KM_AUTO(km_buffer_drop) km_buffer name = {0};
    km_authority_format(host, port, &name);
    if (km_index_get(index, km_buffer_slice(&name)) == NULL)
        km_index_put(index, &witness->evidence->arena,
                     km_slice_of(km_evidence_keep(witness->evidence, km_buffer_text(&name))),
                     km_code_name(code));
}

/* The guard refuses a host for where it leads, whatever is asked of it. */
static void heed_guard(const km_witness *witness, const km_host *host) {
    static const km_code codes[] = {KM_E_METADATA, KM_E_PRIVATE_ADDRESS};
    for (size_t i = 0; i < KM_COUNT(codes); i++)
        if (has_code(witness, codes[i]))
            mark(witness, &witness->history->bans, host, 0, codes[i]);
}

static void read_contact(const km_witness *witness, const km_host *host, uint16_t port) {
    if (has_code(witness, KM_E_DENIED_BY_RULE))
        mark(witness, &witness->history->bans, host, port, KM_E_DENIED_BY_RULE);
    heed_guard(witness, host);
    km_witness_decision(witness, (km_sighting){KM_SIGHTING_CONTACT, .host = host->text});
}

/* A query may be for any name, such as that of a service. */
const char *km_witness_lookup(const km_witness *witness) {
    km_host host;
    if (read_host(witness, &host))
        read_contact(witness, &host, 0);
    return NULL;
}

/* The log also says "tcp" of a connection that never spoke, and "tls" of one whose handshake failed. */
static bool wants_relay(const km_witness *witness, uint16_t port) {
    bool is_tcp = km_witness_says(witness, "protocol", "tcp");
    if (strstr(km_witness_text(witness->record, "reason"), "relayed unread") != NULL ||
        json_object_get(witness->record, "approval") != NULL)
        return is_tcp || km_witness_says(witness, "protocol", "tls");
    return is_tcp && port != km_web_ports[0] && port != km_web_ports[1] && port != KM_SANDBOX_PROXY_PORT &&
           (km_witness_fate(witness) == KM_FATE_LACKED || km_witness_says(witness, "rule", "--learn"));
}

const char *km_witness_connection(const km_witness *witness) {
    target to;
    if (km_witness_says(witness, "protocol", "udp"))
        return NULL;
    if (!read_target(witness, &to))
        return km_witness_says(witness, "decision", "deny") ? NULL : NO_TARGET;
    read_contact(witness, &to.host, to.port);
    if (wants_relay(witness, to.port))
        km_witness_decision(witness, (km_sighting){KM_SIGHTING_RELAY, .host = to.host.text, .port = to.port,
                                                   .name = km_witness_text(witness->record, "protocol")});
    return NULL;
}

/* A request that is refused lists the fakes that it carried, wherever it was going. */
static void read_keys(const km_witness *witness, const target *to) {
    const json_t *secrets = json_object_get(witness->record, "secrets");
    bool is_denied = km_witness_says(witness, "decision", "deny");
    for (size_t i = 0; !is_denied && i < json_array_size(secrets); i++)
        km_witness_decision(witness, (km_sighting){KM_SIGHTING_KEY, .host = to->host.text, .port = to->port,
                                                   .name = json_string_value(json_array_get(secrets, i))});
    if (has_code(witness, KM_E_SECRET_WRONG_HOST))
        mark(witness, &witness->history->suspects, &to->host, 0, KM_E_SECRET_WRONG_HOST);
}

const char *km_witness_request(const km_witness *witness) {
    target to;
    if (!read_target(witness, &to))
        return km_witness_says(witness, "decision", "deny") ? NULL : NO_TARGET;
    heed_guard(witness, &to.host);
    km_witness_decision(witness, (km_sighting){KM_SIGHTING_REQUEST, .host = to.host.text, .port = to.port,
                                               .name = km_witness_text(witness->record, "method"),
                                               .path = km_witness_text(witness->record, "path")});
    read_keys(witness, &to);
    return NULL;
}

const char *km_witness_alert(const km_witness *witness) {
    km_host host;
    if (km_witness_says(witness, "signal", km_signal_name(KM_SIGNAL_TRIPWIRE)) && read_host(witness, &host))
        mark(witness, &witness->history->suspects, &host, 0, KM_E_SECRET_WRONG_HOST);
    return NULL;
}

#include "proxy/client.h"

#include "proxy/record.h"

km_peer km_peer_of(const km_address *address, uint16_t port) {
    km_peer peer;
    snprintf(peer.text, sizeof peer.text, km_address_is_v4(address) ? "%s:%u" : "[%s]:%u",
             km_address_format(address).text, port);
    return peer;
}

void km_client_add_to_record(const km_client *client) {
    km_record_number(client->run->chain, "conn", client->id);
    km_process_record(&client->process, client->run->chain);
}

void km_client_begin_record(const km_client *client, const km_host *host, const km_verdict *verdict,
                            const char *protocol, const km_address *address) {
    km_run *run = client->run;
    km_run_record_decision(run, "connect", verdict);
    km_client_add_to_record(client);
    if (client->is_named)
        km_record_word(run->chain, "peer", client->peer.text);
    km_record_word(run->chain, "protocol", protocol);
    km_run_record_target(run, host, client->port);
    if (address != NULL)
        km_record_word(run->chain, "address", km_address_format(address).text);
}

void km_client_record(const km_client *client, const km_host *host, const km_verdict *verdict,
                      const char *protocol, const km_address *address, km_receipt *receipt) {
    km_client_begin_record(client, host, verdict, protocol, address);
    km_run_commit(client->run, receipt);
}

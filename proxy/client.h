/* What is known about a client's connection, for the exchanges on it. */
#pragma once

#include "proxy/run.h"

typedef struct {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"]; /* ADDRESS:PORT */
} km_peer;

typedef struct {
    km_run *run;
    uint64_t id;
    uint16_t port;
    bool is_tls, is_http2;
    /* The TLS server name; without one, the name or literal of the address that was dialled. */
    km_host host;
    bool is_named; /* the client asked for that host, as one asks a proxy, and may name no other */
    km_peer peer;  /* of such a client */
    /* If set, every request on the connection gets this refusal. */
    const km_verdict *bar;
    const km_stream *stream; /* once a server has it, and until that closes it */
    km_process process;      /* that opened it, as far as is known */
} km_client;

km_peer km_peer_of(const km_address *address, uint16_t port);
/* Adds the fields that tie the record that is being made to this connection. */
void km_client_add_to_record(const km_client *client);
/* Begins a `connect` record. */
void km_client_begin_record(const km_client *client, const km_host *host, const km_verdict *verdict,
                            const char *protocol, const km_address *address);
/* Commits a `connect` record. `address`, which was refused or could not be used, and `receipt` may be NULL.
 */
void km_client_record(const km_client *client, const km_host *host, const km_verdict *verdict,
                      const char *protocol, const km_address *address, km_receipt *receipt);

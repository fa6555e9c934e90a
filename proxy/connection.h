/* A TCP connection from the sandbox, until its protocol is known and a server takes it over. */
#pragma once

#include "proxy/client.h"

typedef struct {
    bool is_known;
    km_address address;
    uint16_t port;
    km_address source; /* these two of the client's socket */
    uint16_t source_port;
} km_destination;

/* Gets a stream that is in no share. */
typedef void km_stream_heir(km_worker *worker, km_stream *stream, const km_peer *peer);

/* What a client asked of the proxy: a tunnel, or one request that still waits in its stream. */
typedef struct {
    km_host host;
    uint16_t port;
    bool is_tunnel;
    bool is_tls; /* the request is for an https URL */
    km_peer peer;
    km_stream_heir *on_next_request; /* after that one */
} km_named_destination;

/* Takes over a stream in the run's share. */
void km_connection_begin_named(km_run *run, km_stream *stream, const km_named_destination *destination);
/* Has each that carries HTTP, now or later, end soon in a way that loses no request. */
void km_connections_wind_up(km_run *run);
/* Takes over `fd`. */
void km_connection_begin(km_run *run, int fd, const km_destination *destination);
/* Takes the launcher's answer to who opened connection `id`. */
void km_connections_hear_owner(km_run *run, uint64_t id, const json_t *answer);
void km_connections_abort(km_run *run);
/* Cuts the relayed ones that the rules in force no longer allow. */
void km_connections_review(km_run *run);
/* Are relays still passing on what the sandbox has sent? */
bool km_connections_are_delivering(const km_run *run);

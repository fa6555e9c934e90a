/* A TCP connection from the sandbox, until its protocol is known and a server takes it over. */
#pragma once

#include "proxy/run.h"

typedef struct {
    bool is_known;
    km_address address;
    uint16_t port;
    km_address source; /* these two of the client's socket */
    uint16_t source_port;
} km_destination;

/* Takes over `fd`. */
void km_connection_begin(km_run *run, int fd, const km_destination *destination);
/* Takes the launcher's answer to who opened connection `id`. */
void km_connections_hear_owner(km_run *run, uint64_t id, const json_t *answer);
void km_connections_abort(km_run *run);
/* Cuts the relayed ones that the rules in force no longer allow. */
void km_connections_review(km_run *run);
/* Are relays still passing on what the sandbox has sent? */
bool km_connections_are_delivering(const km_run *run);

/* What is known about a client's connection, for the exchanges on it. */
#pragma once

#include "proxy/run.h"

typedef struct {
    km_run *run;
    uint64_t id;
    uint16_t port;
    bool is_tls;
    /* The TLS server name; without one, the name or literal of the address that was dialled. */
    km_host host;
    /* If set, every request on the connection gets this refusal. */
    const km_verdict *bar;
} km_client;

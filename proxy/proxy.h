/* The proxy process: it parses the sandbox's bytes, holds the real keys and writes the log. */
#pragma once

#include "proxy/door.h"

typedef struct {
    km_briefing briefing;
    km_doors doors;
    /* The rest is for `serve`; a lone run's proxy has no workers but its main thread. */
    size_t workers;
    uint64_t drain_ms;
    const km_strings *argv;
} km_proxy_config;

/* Confines this process, then serves until its parent's socket closes. That parent is a lone run's launcher,
 * or the supervisor of `serve`. Returns the exit status. */
int km_proxy_serve(int parent_socket, int keeper_socket, km_proxy_config *config);

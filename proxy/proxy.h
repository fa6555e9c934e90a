/* The proxy process: it parses the sandbox's bytes, holds the real keys and writes the log. */
#pragma once

#include "rules/policy.h"

typedef struct {
    const km_policy *policy;
    const char *roots_path; /* for messages: the keeper reads it */
    /* Paths that no sandbox may read or change, and paths that none may change. */
    km_strings hide, protect;
} km_proxy_config;

/* Confines this process, then serves one launcher until its socket closes. Returns the exit status. */
int km_proxy_serve(int control_socket, int keeper_socket, const km_proxy_config *config);

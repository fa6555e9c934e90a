/* The keeper: the one process that keeps the user's environment and opens files for the proxy. */
#pragma once

#include "rules/policy.h"

typedef struct {
    const km_policy *policy;
    const km_task *task; /* only its secrets are handed out; NULL if the run has no scope */
    const char *log_path;
    bool makes_log_folder;
    const char *state_folder; /* NULL if the user has none */
    const char *roots_path;   /* NULL if the machine has none */
} km_keeper_config;

/* Answers requests on a SOCK_SEQPACKET socket until it closes. Returns the process's exit status. */
int km_keeper_serve(int socket, const km_keeper_config *config);

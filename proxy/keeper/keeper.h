/* The keeper: the one process that keeps the user's environment and opens files and runs commands for the
 * proxy. */
#pragma once

#include <sys/types.h>

#include "proxy/keeper/exposure.h"

typedef struct {
    const km_policy *policy;
    const km_task *task; /* only its secrets are handed out; NULL if the run has no scope */
    bool is_shared;      /* then any task's are */
    const char *log_path;
    bool has_default_log;        /* in the state folder */
    const char *state_folder;    /* NULL if the user has none */
    const char *run_socket_path; /* a lone run's, which it outlives and removes; or NULL */
    const char *roots_path;      /* NULL if the machine has none */
    const km_exposure *exposure; /* for commands */
    pid_t job;                   /* the launcher's process group, if a command may need its terminal; or 0 */
} km_keeper_config;

/* Answers requests on a SOCK_SEQPACKET socket and on the lines that it hands out, until all have closed.
 * Returns the process's exit status. */
int km_keeper_serve(int socket, const km_keeper_config *config);

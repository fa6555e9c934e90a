/* The processes of `serve`, as their supervisor starts and instructs them. */
#pragma once

#include <sys/stat.h>

#include "base/control/message.h"
#include "cli/arguments.h"

typedef struct {
    const km_arguments *arguments;
    size_t workers;
    uint64_t drain_ms;

    int steering; /* to the proxy, or -1 */
    km_inbox inbox;
    pid_t proxy;
    pid_t keeper, next_keeper; /* of the policy in force, and of one that is on offer */
    char *return_address;      /* as it was bound, or NULL */
    bool has_policy_file;
    struct stat socket_file;
} km_server_processes;

/* Returns once the proxy serves. */
KM_RESULT km_server_start(km_server_processes *server, km_error *err);
/* Reads the policy again, and offers it to the proxy, or else the reason why not. An outcome follows. */
KM_RESULT km_server_offer_policy(km_server_processes *server, km_error *err);
KM_RESULT km_server_steer(const km_server_processes *server, const char *op, km_error *err);
void km_server_drop(km_server_processes *server);

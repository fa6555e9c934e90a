/* Prepares and starts a keeper and a proxy, for a lone run and for `serve` alike. */
#pragma once

#include "cli/arguments.h"
#include "proxy/keeper/keeper.h"
#include "proxy/proxy.h"

/* It must stay where it is, since `keeper` points into it. */
typedef struct {
    km_keeper_config keeper;
    km_proxy_config proxy;
    km_exposure exposure;
    char *log_path, *state_folder;
} km_proxy_setup;

#define KM_NO_SETUP ((km_proxy_setup){.proxy.doors = KM_NO_DOORS})

/* All but the keeper's task and job, the accounts and the doors. */
KM_RESULT km_proxy_setup_make(const km_arguments *arguments, const km_policy *policy, bool is_shared,
                              km_proxy_setup *out, km_error *err);
void km_proxy_setup_drop(km_proxy_setup *setup);
/* Adds this user's own paths that no sandbox may read, and those that would steer a later run. */
void km_list_users_paths(km_strings *hide, km_strings *protect);

/* Each ends when its sockets close. `unwanted` is a descriptor that the keeper must not keep, or -1. */
KM_RESULT km_keeper_start(const km_keeper_config *config, int unwanted, int *socket, pid_t *pid,
                          km_error *err);
KM_RESULT km_proxy_start(km_proxy_config *config, int keeper_socket, int *socket, pid_t *pid, km_error *err);

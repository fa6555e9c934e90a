/* Who the command is, on the host and inside. */
#pragma once

#include <sys/types.h>

#include "base/status.h"

typedef struct {
    bool is_root; /* root started keymoat, so the command runs under a spare id */
    uid_t host_uid, uid;
    gid_t host_gid, gid;
    char *name;         /* inside */
    char *account;      /* the name of the user who started keymoat, or the id in digits */
    char *account_home; /* or NULL */
} km_identity;

KM_RESULT km_identity_choose(km_identity *identity, km_error *err);
void km_identity_drop(km_identity *identity);

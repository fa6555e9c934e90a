/* Giving up root and capabilities, for the proxy and the sandbox alike. */
#pragma once

#include <sys/types.h>

#include "base/status.h"

/* Started by root, each of these runs under a user and group id that nothing else has. */
typedef enum { KM_ROLE_PROXY, KM_ROLE_SANDBOX } km_role;

KM_RESULT km_spare_id(km_role role, uid_t *id, km_error *err);
/* Leaves every group, and takes `id` as the user and group id for good. */
KM_RESULT km_become(uid_t id, km_error *err);
/* Empties the bounding set, which needs CAP_SETPCAP: call it before km_become. */
KM_RESULT km_drop_bounding_set(km_error *err);
/* Empties the other capability sets and sets no_new_privs. */
KM_RESULT km_drop_capabilities(km_error *err);

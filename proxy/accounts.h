/* The accounts that a policy names, with their ids: the confined proxy can look none up. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/strings.h"

/* An object of user ids by name. The first is the proxy's own user. */
typedef json_t km_accounts;

uid_t km_accounts_own_id(const km_accounts *accounts);
/* NULL for a user whom the policy names nowhere. */
const char *km_accounts_name_of(const km_accounts *accounts, uid_t id);
/* Is the user in `users` or `admins`? An empty list means the proxy's own user. */
bool km_accounts_include(const km_accounts *accounts, const km_strings *names, uid_t id);

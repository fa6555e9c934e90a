/* Looks up the accounts that a policy names. */
#pragma once

#include "proxy/accounts.h"
#include "rules/policy.h"

/* This process's user, and with a policy its `users` and `admins`. One that doesn't exist is a warning, and
 * matches nobody. */
km_accounts *km_accounts_look_up(const km_policy *policy);

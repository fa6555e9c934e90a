/* The nftables rules that bring a sandbox's TCP and DNS to the proxy's port. */
#pragma once

#include "base/status.h"
#include "sandbox/network/ruleset.h"

#define KM_REDIRECT_TABLE "keymoat"

/* Adds their chain to the table that is being built. */
void km_redirect_add(km_ruleset *rules);
/* Explains errno. Each of `more_modules` has a space before it. */
KM_RESULT km_redirect_refused(const char *more_modules, km_error *err);

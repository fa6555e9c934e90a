/* A preset may take any of several keys, but not go without. */
#pragma once

#include "proxy/secrets/keyring.h"
#include "rules/policy.h"

/* For a keyring that is loaded. The error names each place where a key was looked for. */
KM_RESULT km_key_needs_check(const km_task *task, const km_keyring *keyring, km_error *err);

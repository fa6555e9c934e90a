/* Refuses a credential that the sandbox brought itself. With one, code could store the user's data in its own
 * account at an allowed host. */
#pragma once

#include "proxy/secrets/keyring.h"
#include "proxy/wire/http.h"
#include "rules/decide.h"

/* Call it once each fake in the request is known to belong at its host. */
KM_RESULT km_foreign_check(const km_task *task, const km_keyring *keyring, const km_request_facts *facts,
                           const km_head *request, km_error *err);

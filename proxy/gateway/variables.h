/* A token's fakes and other variables, made with no run and no real key. Its runs come to the same fakes. */
#pragma once

#include "proxy/gateway/token.h"
#include "proxy/keeper/reading.h"
#include "rules/policy.h"

/* Gives the token a fake for each key in a reading of the secret's source; without one, for the usual keys.
 */
void km_token_add_shapes(km_token *token, const km_secret_spec *spec, const km_reading *reading);
/* Adds NAME=value strings, of which a later one overrides an earlier. `proxy` is HOST:PORT. */
void km_token_variables(const km_task *task, const km_token *token, km_slice text, const km_seed *seed,
                        const char *proxy, km_strings *out);

/* When a token that another program got says that it ends, in seconds since 1970. Each gives 0 for unknown.
 */
#pragma once

#include "proxy/secrets/secret.h"

/* From the `exp` claim, if the token is a JWT. */
uint64_t km_expiry_of_token(const km_secret *token);
/* From a field that counts seconds or milliseconds. */
uint64_t km_expiry_of_field(const km_secret *field);

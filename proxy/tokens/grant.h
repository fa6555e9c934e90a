/* What is said to an OAuth 2 token endpoint, and what it answers (RFC 6749, sections 4.4, 5 and 6). */
#pragma once

#include "proxy/secrets/secret.h"
#include "rules/secret_spec.h"

typedef struct {
    km_buffer authorization; /* empty if the client is named in the body */
    km_buffer body;
} km_grant_request;

/* Either secret may be NULL. Without a refresh token it asks by the client's credentials. */
void km_grant_request_write(const km_secret_spec *spec, const km_secret *client_secret,
                            const km_secret *refresh_token, km_grant_request *out);
void km_grant_request_drop(km_grant_request *request);

typedef struct {
    km_secret *access_token;
    km_secret *refresh_token; /* or NULL */
    uint64_t lifetime_ms;
} km_grant;

/* Even after a failure `out` may have a refresh token. An error quotes nothing of the answer but one of the
 * standard's own codes. */
KM_RESULT km_grant_read(unsigned status, km_slice body, km_grant *out, km_error *err);
void km_grant_drop(km_grant *grant);

/* One request that the sandbox signed with the fakes: checked, and then signed with the real keys. */
#pragma once

#include "proxy/aws/keys.h"
#include "proxy/pipe.h"
#include "proxy/wire/share.h"
#include "rules/decide.h"

typedef struct km_signing km_signing;

/* Checks all but the signature itself. `request` and `keys` must outlast the result. */
KM_RESULT km_signing_new(const km_aws_keys *keys, const km_head *request, const km_request_facts *facts,
                         km_share *share, km_signing **out, km_error *err);
/* The signature covers a hash of the body that the head does not give. */
bool km_signing_needs_body(const km_signing *signing);
void km_signing_add_body(km_signing *signing, km_slice piece);
/* Once, after the whole body if that is needed. */
KM_RESULT km_signing_verify(km_signing *signing, km_error *err);
/* Once verified: what has been added since is the body that will be sent, with these fields. */
void km_signing_replace_body(km_signing *signing, km_fields fields);
/* Once verified, and for each attempt. Its filters go last, so that no other changes what was signed. */
void km_signing_attach(km_signing *signing, km_pipe *up, km_pipe *down);
/* Gives back its share and wipes its keys. It is then to be freed, once no filter's call is on the stack. */
void km_signing_end(km_signing *signing);

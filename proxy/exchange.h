/* One request and its response, whatever version of HTTP carries them. */
#pragma once

#include "proxy/client.h"
#include "proxy/wire/leg.h"

/* Takes over the leg. `client` must outlive it. With a `fault`, the request is refused for that. */
void km_exchange_begin(const km_client *client, km_leg *leg, km_head *request, const km_error *fault);
/* Cuts those that the rules in force no longer allow. */
void km_exchanges_review(km_run *run);
/* Adds the body of a refusal: JSON, or plain text. */
void km_refusal_write_body(const km_verdict *verdict, bool is_plain, km_buffer *body);

/* Sends one request to the endpoint through the proxy's own upstream client, and waits for the answer.
 * No redirect is followed. */
#pragma once

#include "cli/author/llm_endpoint.h"
#include "cli/author/llm_network.h"
#include "proxy/wire/http.h"

typedef struct {
    km_llm_endpoint endpoint;
    km_llm_network network;
    const char *model;
    uint64_t timeout_ms; /* for all of one request */
} km_llm;

/* After `endpoint` is filled in. */
KM_RESULT km_llm_open(km_llm *llm, const km_policy *policy, km_error *err);
void km_llm_drop(km_llm *llm);

/* Succeeds if a whole response came, whatever its status. */
KM_RESULT km_llm_post(const km_llm *llm, km_fields fields, km_slice body, unsigned *status, km_buffer *answer,
                      km_error *err);

/* The endpoint that the user names for `compile`: its API, its key, and where it may be dialled. */
#pragma once

#include "proxy/secrets/secret.h"
#include "proxy/wire/addresses.h"
#include "proxy/wire/pool.h"

typedef enum { KM_LLM_ANTHROPIC, KM_LLM_OPENAI } km_llm_api;

typedef struct {
    km_llm_api api;
    km_origin origin;
    km_slice target;          /* borrowed from the URL. Its query may be a secret: never show it */
    const char *key_variable; /* NULL if no key is sent */
    km_secret *key;
    km_mask *mask; /* has the key */
} km_llm_endpoint;

/* `key_variable` is the user's choice, or NULL: a provider's own host then gets its usual key, and any other
 * host none. No error quotes the URL. */
KM_RESULT km_llm_endpoint_parse(const char *url, const char *key_variable, km_llm_endpoint *out,
                                km_error *err);
/* From the environment. */
KM_RESULT km_llm_endpoint_load_key(km_llm_endpoint *endpoint, km_error *err);
void km_llm_endpoint_drop(km_llm_endpoint *endpoint);

/* Does the URL itself say that it is on this machine? */
bool km_llm_endpoint_is_local(const km_llm_endpoint *endpoint);
/* The user chose the host, so it may be private. `addresses` are its own, and empty if only a proxy knows. */
KM_RESULT km_llm_endpoint_guard(const km_llm_endpoint *endpoint, const km_addresses *addresses,
                                bool is_by_proxy, km_error *err);

/* Issues a token, in a server or without one: learns the shapes of the task's keys, and makes the variables
 * that its client needs. */
#pragma once

#include "proxy/edition.h"
#include "proxy/gateway/token.h"

#define KM_TOKEN_DEFAULT_TTL_MS UINT64_C(3600000)
#define KM_TOKEN_MAX_TTL_MS (UINT64_C(366) * 24 * 3600000)

typedef struct {
    const char *task, *tool; /* the second may be NULL */
    uid_t issuer;
    uint64_t ttl_ms;
    const char *proxy; /* HOST:PORT or an http URL */
    /* The keys may be elsewhere: one that can't be read gets a fake of a plain shape. */
    bool may_lack_keys;
} km_token_order;

/* Embedded in its owner, which sets the first member. */
typedef struct km_issuing km_issuing;
struct km_issuing {
    /* Called once, later. Without a `failure`, `reply` has the members of the op's reply (docs/control.md).
     */
    void (*on_done)(km_issuing *issuing, const km_error *failure);
    json_t *reply;
    km_token token;

    km_edition *edition;
    const km_task *task;
    km_buffer proxy;
    uint64_t ttl_ms;
    bool may_lack_keys;
    size_t next_secret;
    km_strings warnings;
    km_job job;
};

/* After a failure there is no `on_done`. Drop it either way; that also cancels it. */
KM_RESULT km_issuing_start(km_issuing *issuing, km_edition *edition, const km_token_order *order,
                           km_error *err);
void km_issuing_drop(km_issuing *issuing);

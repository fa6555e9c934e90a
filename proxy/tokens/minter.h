/* Gets an access token from an `oauth2` secret's endpoint, with the client's secret or a refresh token. */
#pragma once

#include "proxy/fetch.h"
#include "proxy/supply/feed.h"
#include "proxy/supply/token_lock.h"
#include "proxy/tokens/grant.h"

typedef struct km_minter km_minter;

/* `grant` is NULL after a failure. Otherwise its access token is to be taken. */
typedef void km_minted_fn(km_minter *minter, km_grant *grant, const km_error *failure);

/* Its owner sets `on_minted`, and may read `retry_after_ms` in it. */
struct km_minter {
    km_supply supply;
    km_minted_fn *on_minted;
    uint64_t retry_after_ms;

    km_feed *client_feed, *refresh_feed; /* NULL where the spec has no such source */
    km_key *client_secret;
    km_key *stored; /* the refresh token as its source has it */
    km_key *rotated;
    bool is_rotated; /* `rotated` has replaced `stored`, and is not saved */

    /* Of one attempt. */
    km_job job;
    uint64_t started_ms;
    km_token_lock *lock;
    km_fetch *fetch;
    bool is_saving;
    km_grant grant;
    km_error failure;
};

/* As a supply's `load`: reads the sources, and conceals what they give. */
km_flow km_minter_load(km_minter *minter, km_waiter waiter, km_error *err);
/* The secret is optional, and a source was missing at launch. */
bool km_minter_is_absent(const km_minter *minter);
/* One attempt at a time. `on_minted` follows later. */
void km_minter_start(km_minter *minter);
/* Would the only valid refresh token be lost if it were dropped now? */
bool km_minter_is_busy(const km_minter *minter);
void km_minter_drop(km_minter *minter);

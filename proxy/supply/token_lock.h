/* Spending a refresh token that may be single-use: one process at a time reads it, uses it and saves the
 * next. */
#pragma once

#include "proxy/keeper/reading.h"
#include "proxy/supply/supply.h"

typedef struct km_token_lock km_token_lock;

/* Each is called later, once, and may free the lock. `failure` is NULL on success. */
typedef void km_locked_fn(void *owner, km_reading *reading, const km_error *failure);
typedef void km_saved_fn(void *owner, const km_error *failure);

/* Waits for the lock on the file of the spec's `refresh_token`, for at most its `timeout`, and reads the
 * token under it. The source must be a file: see km_source_is_file. */
km_token_lock *km_token_lock_new(km_supply *supply, km_locked_fn *on_locked, void *owner);
/* Once it is locked: puts `token` in the old one's place, atomically and durably. A save that was asked for
 * goes on, under the lock, even if this is freed. */
void km_token_lock_save(km_token_lock *lock, const km_secret *token, km_saved_fn *on_saved);
/* Lets go of the lock, or stops waiting for it. */
void km_token_lock_free(km_token_lock *lock);

/* Memory for keys: locked, so never in swap, left out of core dumps, and wiped when it is freed. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* Once for a process, after its last fork. Until then the memory is ordinary, though still wiped.
 * `max_bytes` is a power of two, and is halved until the process may lock that much. */
KM_RESULT km_vault_open(size_t max_bytes, km_error *err);
size_t km_vault_size(void);
/* How much of it an allocation of this size takes up. */
size_t km_vault_cost(size_t size);

/* Zeroed; NULL if the vault is full. */
void *km_vault_try_alloc(size_t size);
/* Zeroed. If the vault is full the process says so, and ends. */
void *km_vault_alloc(size_t size) __attribute__((returns_nonnull));
void km_vault_free(void *memory, size_t size);

/* For a library whose ordinary memory a key passes through: wipes what malloc gave, and frees it. */
void km_wipe_and_free(void *memory);

km_slice km_vault_copy(km_slice bytes);
void km_vault_release(km_slice copy);

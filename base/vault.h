/* Memory for keys: locked, so never in swap, left out of core dumps, and wiped when it is freed. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* Once for a process, after its last fork. Until then the memory is ordinary, though still wiped. */
KM_RESULT km_vault_open(km_error *err);
/* Zeroed. If the vault is full the process says so, and ends. */
void *km_vault_alloc(size_t size) __attribute__((returns_nonnull));
void km_vault_free(void *memory, size_t size);

/* For a library whose ordinary memory a key passes through: wipes what malloc gave, and frees it. */
void km_wipe_and_free(void *memory);

km_slice km_vault_copy(km_slice bytes);
void km_vault_release(km_slice copy);

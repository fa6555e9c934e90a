/* The keys, real and fake, that must appear in no record. */
#pragma once

#include "base/buffer.h"

typedef struct km_mask km_mask;

km_mask *km_mask_new(void);
/* Wipes its copies. */
void km_mask_free(km_mask *mask);
/* From now on `key` reads "[NAME]". Both are copied. */
void km_mask_add(km_mask *mask, const char *name, km_slice key);
/* Takes back one adding of `key`. */
void km_mask_remove(km_mask *mask, km_slice key);
/* How much locked memory its keys take up. */
size_t km_mask_vault_bytes(const km_mask *mask);
/* Returns `text` itself if it holds no key; otherwise a masked copy, made in `scratch`. */
km_slice km_mask_apply(const km_mask *mask, km_slice text, km_buffer *scratch);

/* Allocation that cannot fail. Out of memory the process ends, and a sandbox's network ends with it. */
#pragma once

#include <stddef.h>

#include "base/macros.h"

_Noreturn void km_out_of_memory(void);

/* Zeroed. */
void *km_alloc(size_t size) __attribute__((malloc, returns_nonnull));
#define KM_NEW(type) ((type *)km_alloc(sizeof(type)))
/* Like reallocarray: new bytes are not zeroed. */
void *km_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *km_strdup(const char *text) __attribute__((malloc, returns_nonnull));
char *km_format(const char *format, ...) KM_PRINTF(1, 2) __attribute__((malloc, returns_nonnull));
/* For a library's constructor that fails only for want of memory. */
void *km_must(void *allocated) __attribute__((returns_nonnull));

/* For KM_AUTO on any pointer from malloc. */
void km_free_drop(void *pointer_variable);

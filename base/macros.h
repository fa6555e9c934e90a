/* Small macros that every folder uses. */
#pragma once

#include <stddef.h>

#define KM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KM_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KM_KIB(n) ((size_t)(n) << 10)
#define KM_MIB(n) ((size_t)(n) << 20)

/* Calls `drop` with the variable's address when it goes out of scope. */
#define KM_AUTO(drop) __attribute__((cleanup(drop)))
#define KM_PRINTF(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))

/* The `type` whose `member` lies at `pointer`. */
#define KM_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The HTTP methods that a rule can name. The list is closed, so a misspelt `deny` is an error, not a hole. */
#pragma once

#include "base/spelling.h"

/* One bit for each method. */
typedef uint64_t km_methods;

enum { KM_METHOD_GET = 1 << 0, KM_METHOD_HEAD = 1 << 1, KM_METHOD_TRACE = 1 << 2, KM_METHOD_TRACK = 1 << 3 };

/* Letter case is ignored. 0 for a method that is not on the list. */
km_methods km_method_find(km_slice name);
km_hint km_method_hint(km_slice typed);

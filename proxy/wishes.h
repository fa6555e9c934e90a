/* What the caller of a shared proxy adds to a task in `open`. None of it lets more out. */
#pragma once

#include <jansson.h>

#include "rules/policy.h"

/* All zeroes wishes for nothing. */
typedef struct {
    km_caps caps;
    km_files_scope files; /* the caller's own, which its launcher opens with its own rights */
    km_strings pass;
    char *folder; /* the launcher's working directory, or NULL */
} km_wishes;

/* Fails if they would widen the task. */
KM_RESULT km_wishes_read(const json_t *request, const km_task *task, km_wishes *out, km_error *err);
void km_wishes_drop(km_wishes *wishes);
/* Of each cap, the lower. */
km_caps km_wishes_lower(const km_wishes *wishes, const km_caps *caps);
/* The lasting home, or NULL. */
const char *km_wishes_home(const km_wishes *wishes, const km_task *task);

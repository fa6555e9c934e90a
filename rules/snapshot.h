/* What lies behind a km_policy. For this folder only. */
#pragma once

#include <stdatomic.h>

#include "rules/index.h"
#include "rules/policy.h"

typedef struct {
    km_policy policy;
    atomic_size_t references;
    km_arena arena; /* holds all that the policy points to */
    km_index tasks, templates, pinned_hosts;
} km_snapshot;

/* Likely mistakes in a policy that is valid. A warning is given only where it is certain: each check may miss
 * a case, but none may invent one. */
#pragma once

#include "rules/parse/builder.h"

typedef struct {
    km_builder *builder;
    km_arena *arena;
    struct km_warning *warnings;
    size_t count;
    km_index shadowed; /* the rules that have been found pointless, by address */
} km_review;

/* For a builder that has read everything. `lines` become the warnings, in the order of their places. */
void km_find_warnings(km_builder *builder, km_strings *lines);

void km_warn(km_review *review, km_position at, const char *format, ...) KM_PRINTF(3, 4);

void km_warn_of_shadows(km_review *review);
void km_warn_of_open_hosts(km_review *review, const km_task_draft *draft);
void km_warn_of_commands(km_review *review, const km_task_draft *draft);
void km_warn_of_secrets(km_review *review);

/* A table whose keys are addresses. */
void *km_noted(const km_index *notes, const void *thing);
void km_note(km_review *review, km_index *notes, const void *thing, const void *value);

/* One host that stands for any subdomain of `name` that no rule names, or for any host if that is empty. */
km_host km_any_host_under(km_slice name);

/* Turns the paths that were asked for into a few patterns that allow them. */
#pragma once

#include "rules/arena.h"

typedef struct {
    const char *path;
    const char *pattern; /* NULL if none allows it and nothing that was refused */
} km_path_case;

/* Does a star need one id, or two that differ? A masked key always gets one, since no request has the mask.
 */
typedef enum { KM_STAR_FOR_ANY_ID, KM_STAR_FOR_VARIED_IDS } km_starring;

/* No pattern covers one of `refused`, in any spelling. Patterns that read the same are the same pointer. */
void km_patterns_choose(km_arena *arena, km_path_case *cases, size_t count, const km_strings *refused,
                        km_starring starring);

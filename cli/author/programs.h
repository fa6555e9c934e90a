/* What `commands` makes of a program in a log, by this machine's files and PATH. */
#pragma once

#include "cli/author/evidence.h"
#include "rules/decide.h"

/* Set `arena`, and zero the rest. */
typedef struct {
    km_arena *arena;
    km_index real_paths;
} km_programs;

/* Only {run: {under: DIR}} can then match it. */
bool km_program_is_writable(const km_task *task, const km_sighting *seen);
/* A name by which PATH finds it, or else its path. */
const char *km_program_name(km_programs *programs, const km_sighting *seen);
/* The verdict on it without arguments. `is_named` tells whether any rule is about this file. */
km_verdict km_program_decide(km_programs *programs, const km_task *task, const km_sighting *seen,
                             bool *is_named);

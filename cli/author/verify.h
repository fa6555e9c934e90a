/* Tries a compiled policy with the parser and the engine that `check` uses. */
#pragma once

#include "cli/author/compiled.h"

/* The same faults twice: the model's version has nothing of the base or the machine that may be secret. */
typedef struct {
    km_strings for_user, for_model;
} km_faults;

void km_faults_drop(km_faults *faults);

/* Every test must pass, and each of the proposal's rules must bear on one. `text` is km_compiled_write's. */
void km_compiled_verify(const km_compile_base *base, const km_proposal *proposal, km_slice text,
                        km_faults *faults);

/* What `init` learns from the environment and the working directory: names, and never a value. The project
 * may be hostile, so all that comes from it is a flag, a variable's name or a parsed host. */
#pragma once

#include "base/host.h"
#include "base/strings.h"

typedef struct {
    km_strings set_keys;    /* variables that are set, and named as keys are; sorted */
    km_strings dotenv_keys; /* the same in the project's .env */
    km_strings env_files;   /* those of the usual names that exist */
    km_strings presets;     /* that the project's files point to */
    km_strings causes;      /* for each of those, the file */
    km_host forge;          /* of the first git remote, unless a preset has it; else empty */
} km_clues;

void km_clues_gather(km_clues *out);
void km_clues_drop(km_clues *clues);
/* The file that points to the preset, or NULL. */
const char *km_clues_cause(const km_clues *clues, const char *preset);

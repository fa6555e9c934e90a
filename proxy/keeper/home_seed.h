/* The seed of a lasting home's fakes. Agents save their keys there, so the fakes must last as well. */
#pragma once

#include "proxy/secrets/fake.h"

/* Derives it from the home's real path and a random file in `state_folder`, which is made on first use.
 * The home need not exist yet. */
KM_RESULT km_home_seed(const char *state_folder, const char *home, km_seed *out, km_error *err);

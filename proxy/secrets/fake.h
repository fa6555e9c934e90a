/* Makes the stand-in that the sandbox holds in place of a key. */
#pragma once

#include "proxy/secrets/secret.h"

typedef struct {
    unsigned char bytes[32];
} km_seed;

/* The same seed, name and shape always give the same fake, with at least 128 bits that nobody without the
 * seed can guess. It is to be freed. */
char *km_fake_make(const km_seed *seed, const char *name, km_secret_shape shape);

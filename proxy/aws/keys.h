/* The three keys of an `aws` secret. */
#pragma once

#include "proxy/secrets/keyring.h"

typedef struct {
    km_key *id, *secret, *token; /* the last is NULL until there has been one */
    bool has_token;              /* now */
} km_aws_keys;

/* Adds the names of the variables that AWS's clients need beside the keys, if the task has such a secret. */
void km_aws_add_passed(const km_task *task, km_strings *names);
/* The name of the key that is this item of the secret's source. To be freed. */
char *km_aws_key_name(const km_secret_spec *spec, size_t item);
/* As km_fake_make, for an access key's id. */
char *km_aws_fake_id(const km_seed *seed, const char *name, km_secret_shape shape);

struct km_supply;

/* They last as long as the supply, and their values change together. */
const km_aws_keys *km_aws_keys_of(const struct km_supply *supply);

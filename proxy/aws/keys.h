/* The three keys of an `aws` secret. */
#pragma once

#include "proxy/secrets/keyring.h"

typedef struct {
    km_key *id, *secret, *token; /* the last is NULL until there has been one */
    bool has_token;              /* now */
} km_aws_keys;

/* Adds the names of the variables that AWS's clients need beside the keys, if the task has such a secret. */
void km_aws_add_passed(const km_task *task, km_strings *names);

struct km_supply;

/* They last as long as the supply, and their values change together. */
const km_aws_keys *km_aws_keys_of(const struct km_supply *supply);

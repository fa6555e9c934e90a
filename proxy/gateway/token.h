/* A token: all that a replica must know to serve its bearer, sealed under a key that comes from the lasting
 * CA's. docs/gateway.md has the format. */
#pragma once

#include <sys/types.h>

#include "ca/lasting.h"
#include "proxy/secrets/shapes.h"

enum { KM_TOKEN_ID_BYTES = 8, KM_TOKEN_MAX_BYTES = 4096, KM_TOKEN_NAME_SIZE = 256 };

typedef struct {
    char text[2 * KM_TOKEN_ID_BYTES + 1];
} km_token_id;

typedef struct {
    unsigned char id[KM_TOKEN_ID_BYTES];
    uint64_t expires_ms; /* since 1970 */
    uid_t issuer;
    char task[KM_TOKEN_NAME_SIZE], tool[KM_TOKEN_NAME_SIZE]; /* the second may be "" */
    km_buffer shapes;                                        /* of its fakes, as km_shapes_add writes them */
} km_token;

typedef struct km_token_keys km_token_keys;

KM_RESULT km_token_keys_new(const km_lasting_ca *ca, km_token_keys **out, km_error *err);
/* Also for NULL. */
void km_token_keys_free(km_token_keys *keys);

/* Adds the token's text to `out`. */
KM_RESULT km_token_seal(const km_token_keys *keys, const km_token *token, km_buffer *out, km_error *err);
/* Fails with KM_E_TOKEN_INVALID unless these keys, which may be NULL, sealed exactly this text. Its expiry is
 * not looked at. */
KM_RESULT km_token_open(const km_token_keys *keys, km_slice text, km_token *out, km_error *err);
/* Of its fakes. Its bearer can't work it out, and so learns nothing of another's. */
km_seed km_token_seed(const km_token_keys *keys, km_slice text);
void km_token_drop(km_token *token);

km_token_id km_token_id_of(const km_token *token);
/* The clock of `expires_ms`. */
uint64_t km_token_now_ms(void);
/* In RFC 3339, to the second. To be freed. */
char *km_token_expiry_text(const km_token *token);

/* Adds the token in a Proxy-Authorization field to `out`: Bearer's, or Basic's password or user name. */
KM_RESULT km_token_find(km_slice authorization, km_buffer *out, km_error *err);

/* The bytes that are sealed. Decoding leaves something to drop, also when it fails. */
void km_token_encode(const km_token *token, km_buffer *out);
bool km_token_decode(km_slice bytes, km_token *out);

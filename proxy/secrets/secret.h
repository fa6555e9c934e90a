/* A real key. It has no getter: it leaves only into a buffer that is itself wiped. */
#pragma once

#include "audit/mask.h"
#include "base/status.h"

#define KM_SECRET_MAX_BYTES KM_KIB(16)

typedef struct km_secret km_secret;

/* All that a fake may take from the key that it stands for. */
typedef struct {
    const char *prefix; /* a provider's well-known one, or "" */
    size_t len;
    bool is_jwt;
} km_secret_shape;

typedef struct {
    char text[9];
} km_fingerprint;

/* Takes a key as people save it: blanks and line ends around it, a byte order mark, UTF-16. An error says
 * what is wrong, as in "it is empty", and never quotes the key. */
KM_RESULT km_secret_new(km_slice saved, km_secret **out, km_error *err);
void km_secret_free(km_secret *secret);

/* Marks `out` as sensitive, and adds the key. */
void km_secret_emit(const km_secret *secret, km_buffer *out);
bool km_secret_is_in(const km_secret *secret, km_slice text);
void km_secret_mask(const km_secret *secret, const char *name, km_mask *mask);
void km_secret_unmask(const km_secret *secret, km_mask *mask);
km_secret_shape km_secret_describe(const km_secret *secret);
/* The well-known prefix with which `text` would be a provider's key, or "". */
const char *km_secret_known_prefix(km_slice text);
/* Enough of a hash to tell which key a run had. */
km_fingerprint km_secret_fingerprint(const km_secret *secret);

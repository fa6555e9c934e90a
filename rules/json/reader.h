/* Reads a hostile JSON text a token at a time, and takes only what every server reads the same way.
 *
 * jansson would build a tree of many times the text's size in one call, and round its numbers. This builds
 * none, does little in each call, and says where each token is written. */
#pragma once

#include "base/status.h"
#include "rules/json/scalar.h"

enum { KM_JSON_MAX_DEPTH = 512, KM_JSON_MAX_OPEN_KEYS = 100000 };

typedef enum {
    KM_JSON_NOTHING_YET, /* it has passed white space, a colon or some of a string */
    KM_JSON_OPEN,        /* of an object or an array */
    KM_JSON_CLOSE,
    KM_JSON_KEY,
    KM_JSON_SCALAR,
    KM_JSON_COMMA,
    KM_JSON_END
} km_json_token_kind;

typedef struct {
    km_json_token_kind kind;
    size_t start, end;
    km_json_word key; /* of a KEY, until the next call */
} km_json_token;

typedef struct km_json_reader km_json_reader;

/* It never looks again at what precedes the end of a token that it has given, other than NOTHING_YET. */
km_json_reader *km_json_reader_new(km_slice text);
void km_json_reader_free(km_json_reader *reader);
/* Errors are KM_E_REQUEST_NOT_ALLOWED, follow "the body", and quote none of it. */
KM_RESULT km_json_read(km_json_reader *reader, km_json_token *out, km_error *err);
size_t km_json_reader_bytes(const km_json_reader *reader);

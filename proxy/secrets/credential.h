/* The syntax of a credential in a header, and in a query. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

/* [SCHEME ]TOKEN, where a Basic token is USER:PASSWORD in base64. */
typedef struct {
    km_slice scheme; /* with the blanks after it */
    km_slice token;
    bool is_pair;
    km_slice user, password;
    km_buffer decoded;
} km_credential;

/* Any value is one. `out` starts from all zeroes. */
void km_credential_read(km_slice value, km_credential *out);
void km_credential_drop(km_credential *credential);

typedef bool km_name_eq_fn(km_slice given, km_slice listed);

/* The headers in which any key may stand. */
bool km_is_credential_header(km_slice name, km_name_eq_fn *eq);
bool km_name_is_listed(km_slice name, const km_strings *list, km_name_eq_fn *eq);

/* All zeroes is an empty one. */
typedef struct {
    km_slice text;        /* NAME=VALUE, as sent */
    km_slice name, value; /* decoded */
    km_buffer decoded;
} km_parameter;

/* Reads the next one in place of the last, and moves `query` past it. False at the end. */
bool km_parameter_next(km_slice *query, char separator, km_parameter *parameter);
void km_parameter_drop(km_parameter *parameter);
/* The access key id, if it is the parameter that names one in a presigned AWS URL; otherwise empty. */
km_slice km_parameter_aws_key_id(const km_parameter *parameter);

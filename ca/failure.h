/* Turns a failure inside OpenSSL into an error. */
#pragma once

#include <openssl/err.h>

#include "base/status.h"

/* The first cause in OpenSSL's queue, which it empties: a stale entry would fail the next TLS call. */
static inline const char *km_openssl_cause(void) {
    const char *cause = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return cause != NULL ? cause : "OpenSSL gave no reason";
}

#define km_fail_openssl(err, format, ...)                                                                    \
    km_fail(err, KM_E_SYSTEM, format ": %s", ##__VA_ARGS__, km_openssl_cause())

/* Results: a code for the caller, a reason for the person, never a key in either. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

typedef enum {
    KM_E_NONE,

    /* Failures of keymoat itself. */
    KM_E_USAGE,
    KM_E_POLICY,
    KM_E_SYSTEM,
    KM_E_CONTROL,
    KM_E_NOT_FOUND, /* what an operator named */

    /* Refusals. Their names are fixed: users' programs read them in replies and in the log. */
    KM_E_HOST_NOT_ALLOWED,
    KM_E_PORT_NOT_ALLOWED,
    KM_E_REQUEST_NOT_ALLOWED,
    KM_E_PROTOCOL_NOT_ALLOWED,
    KM_E_DENIED_BY_RULE,
    KM_E_METADATA,
    KM_E_PRIVATE_ADDRESS,
    KM_E_SECRET_WRONG_HOST,
    KM_E_SECRET_PLAINTEXT,
    KM_E_FOREIGN_CREDENTIAL,
    KM_E_PACKAGE_NOT_ALLOWED,
    KM_E_APPROVAL_DENIED,
    KM_E_APPROVAL_TIMEOUT,
    KM_E_APPROVAL_WITHDRAWN,
    KM_E_JUDGE_DENIED,
    KM_E_CAP_REACHED,
    KM_E_CALLER_NOT_ALLOWED,
    KM_E_COMMAND_NOT_ALLOWED,
    KM_E_NO_SCOPE,
    KM_E_SYSCALL_NOT_ALLOWED,
    KM_E_APPROVAL_NEEDED, /* of a verdict that escalates */
    KM_E_BAD_REQUEST,
    KM_E_TOKEN_MISSING,
    KM_E_TOKEN_INVALID,
    KM_E_TOKEN_EXPIRED,
    KM_E_TOKEN_REVOKED,
    KM_E_BODY_TOO_LARGE,
    KM_E_HOST_MISMATCH,
    KM_E_UPGRADE_NOT_ALLOWED,
    KM_E_RATE_LIMITED,
    KM_E_HEAD_TOO_LARGE,
    KM_E_UPSTREAM_DNS,
    KM_E_UPSTREAM_CONNECT,
    KM_E_UPSTREAM_TLS,
    KM_E_UPSTREAM_PROTOCOL,
    KM_E_UPSTREAM_TIMEOUT,
    KM_E_SECRET_UNAVAILABLE,
    KM_E_JUDGE_UNAVAILABLE,
    KM_E_AUDIT_UNAVAILABLE,

    KM_CODE_COUNT
} km_code;

/* A struct, so that `if (call())` does not compile. */
typedef struct {
    km_code code;
} km_status;

/* `reason` may quote outside text as it came, so it is escaped wherever it is shown. */
typedef struct {
    km_code code;
    char reason[768];
} km_error;

#define KM_RESULT __attribute__((warn_unused_result)) km_status
#define KM_OK ((km_status){KM_E_NONE})
#define KM_TRY(call)                                                                                         \
    do {                                                                                                     \
        km_status status_ = (call);                                                                          \
        if (km_failed(status_))                                                                              \
            return status_;                                                                                  \
    } while (0)

static inline bool km_failed(km_status status) {
    return status.code != KM_E_NONE;
}

void km_error_set(km_error *err, km_code code, const char *format, ...) KM_PRINTF(3, 4);
/* Sets KM_E_SYSTEM, with ": " and the text of errno after the message. Leaves errno as it was. */
void km_error_set_errno(km_error *err, const char *format, ...) KM_PRINTF(2, 3);
/* Puts the message and ": " before the reason that is there. */
void km_error_prefix(km_error *err, const char *format, ...) KM_PRINTF(2, 3);

/* Macros, so that the compiler and the analyser can see that the result is a failure. */
#define km_fail(err, failure, ...) (km_error_set(err, failure, __VA_ARGS__), (km_status){failure})
#define km_fail_errno(err, ...) (km_error_set_errno(err, __VA_ARGS__), (km_status){KM_E_SYSTEM})

/* "host-not-allowed" and so on; KM_E_NONE is "allowed". */
const char *km_code_name(km_code code);
/* The HTTP status that carries this refusal. */
unsigned km_code_http_status(km_code code);

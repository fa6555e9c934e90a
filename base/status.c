#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    unsigned http_status;
} codes[KM_CODE_COUNT] = {
    [KM_E_NONE] = {"allowed", 200},
    [KM_E_USAGE] = {"usage", 500},
    [KM_E_POLICY] = {"policy", 500},
    [KM_E_SYSTEM] = {"system", 500},
    [KM_E_CONTROL] = {"control", 500},
    [KM_E_NOT_FOUND] = {"not-found", 404},
    [KM_E_HOST_NOT_ALLOWED] = {"host-not-allowed", 403},
    [KM_E_PORT_NOT_ALLOWED] = {"port-not-allowed", 403},
    [KM_E_REQUEST_NOT_ALLOWED] = {"request-not-allowed", 403},
    [KM_E_PROTOCOL_NOT_ALLOWED] = {"protocol-not-allowed", 403},
    [KM_E_DENIED_BY_RULE] = {"denied-by-rule", 403},
    [KM_E_METADATA] = {"metadata", 403},
    [KM_E_PRIVATE_ADDRESS] = {"private-address", 403},
    [KM_E_SECRET_WRONG_HOST] = {"secret-wrong-host", 403},
    [KM_E_SECRET_PLAINTEXT] = {"secret-plaintext", 403},
    [KM_E_FOREIGN_CREDENTIAL] = {"foreign-credential", 403},
    [KM_E_PACKAGE_NOT_ALLOWED] = {"package-not-allowed", 403},
    [KM_E_APPROVAL_DENIED] = {"approval-denied", 403},
    [KM_E_APPROVAL_TIMEOUT] = {"approval-timeout", 403},
    [KM_E_APPROVAL_WITHDRAWN] = {"approval-withdrawn", 403},
    [KM_E_JUDGE_DENIED] = {"judge-denied", 403},
    [KM_E_CALLER_NOT_ALLOWED] = {"caller-not-allowed", 403},
    [KM_E_CAP_REACHED] = {"cap-reached", 403},
    [KM_E_COMMAND_NOT_ALLOWED] = {"command-not-allowed", 403},
    [KM_E_NO_SCOPE] = {"no-scope", 403},
    [KM_E_SYSCALL_NOT_ALLOWED] = {"syscall-not-allowed", 403},
    [KM_E_APPROVAL_NEEDED] = {"approval-needed", 403},
    [KM_E_BAD_REQUEST] = {"bad-request", 400},
    [KM_E_TOKEN_MISSING] = {"token-missing", 407},
    [KM_E_TOKEN_INVALID] = {"token-invalid", 407},
    [KM_E_TOKEN_EXPIRED] = {"token-expired", 407},
    [KM_E_TOKEN_REVOKED] = {"token-revoked", 407},
    [KM_E_BODY_TOO_LARGE] = {"body-too-large", 413},
    [KM_E_HOST_MISMATCH] = {"host-mismatch", 421},
    [KM_E_UPGRADE_NOT_ALLOWED] = {"upgrade-not-allowed", 426},
    [KM_E_RATE_LIMITED] = {"rate-limited", 429},
    [KM_E_HEAD_TOO_LARGE] = {"head-too-large", 431},
    [KM_E_UPSTREAM_DNS] = {"upstream-dns", 502},
    [KM_E_UPSTREAM_CONNECT] = {"upstream-connect", 502},
    [KM_E_UPSTREAM_TLS] = {"upstream-tls", 502},
    [KM_E_UPSTREAM_PROTOCOL] = {"upstream-protocol", 502},
    [KM_E_UPSTREAM_TIMEOUT] = {"upstream-timeout", 504},
    [KM_E_SECRET_UNAVAILABLE] = {"secret-unavailable", 503},
    [KM_E_JUDGE_UNAVAILABLE] = {"judge-unavailable", 503},
    [KM_E_AUDIT_UNAVAILABLE] = {"audit-unavailable", 503},
};

const char *km_code_name(km_code code) {
    return codes[code].name;
}

unsigned km_code_http_status(km_code code) {
    return codes[code].http_status;
}

/* Formats aside first, because an argument or `cause` may be the old reason. */
KM_PRINTF(4, 0)
static void set_reason(km_error *err, km_code code, const char *cause, const char *format,
                       va_list arguments) {
    char reason[sizeof err->reason];
    vsnprintf(reason, sizeof reason, format, arguments);
    size_t len = strlen(reason);
    if (cause != NULL)
        snprintf(reason + len, sizeof reason - len, ": %s", cause);
    memcpy(err->reason, reason, strlen(reason) + 1);
    err->code = code;
}

void km_error_set(km_error *err, km_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_reason(err, code, NULL, format, arguments);
    va_end(arguments);
}

void km_error_set_errno(km_error *err, const char *format, ...) {
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    set_reason(err, KM_E_SYSTEM, strerror(cause), format, arguments);
    va_end(arguments);
    errno = cause;
}

void km_error_prefix(km_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_reason(err, err->code, err->reason, format, arguments);
    va_end(arguments);
}

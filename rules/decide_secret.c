/* Where a key may go. */
#include "rules/decide.h"
#include "rules/host_pattern.h"
#include "rules/method.h"
#include "rules/verdict.h"

static bool is_for_host(const km_secret_spec *secret, const km_request_facts *request) {
    return km_secret_covers(secret, &(km_host_pattern){.name = km_host_slice(request->host),
                                                       .is_literal = request->host->is_literal,
                                                       .covers_itself = true,
                                                       .port = request->port});
}

bool km_secret_bars_foreign(const km_secret_spec *secret, const km_request_facts *request) {
    return !secret->allows_foreign && is_for_host(secret, request);
}

bool km_secret_names_exactly(const km_secret_spec *secret, const km_request_facts *request) {
    for (const km_host_pattern *named = secret->hosts; named < secret->hosts + secret->host_count; named++)
        if (named->covers_itself && km_slice_eq(named->name, km_host_slice(request->host)) &&
            (named->port == 0 || named->port == request->port))
            return true;
    return false;
}

void km_decide_secret(const km_secret_spec *secret, const km_request_facts *request, km_verdict *out) {
    const km_host *host = request->host;
    if (!is_for_host(secret, request))
        km_verdict_deny(out, KM_E_SECRET_WRONG_HOST, "the key %s may not be sent to %s on port %u",
                        secret->name, host->text, request->port);
    else if ((km_method_find(request->method) & (KM_METHOD_TRACE | KM_METHOD_TRACK)) != 0)
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED,
                        "the key %s may not be sent with %.*s, which echoes it back", secret->name,
                        KM_SLICE_ARGS(request->method));
    else if (!request->is_tls && !secret->allows_plaintext)
        km_verdict_deny(out, KM_E_SECRET_PLAINTEXT, "the key %s may not be sent to %s without TLS",
                        secret->name, host->text);
    else
        km_verdict_allow(out, NULL,
                         (const char *[]){"the key ", secret->name, " may be sent to ", host->text, NULL});
}

#include "rules/token_endpoint.h"

#include "rules/glob.h"
#include "rules/verdict.h"

static km_slice path_of(const km_token_url *url) {
    km_slice target = km_slice_of(url->target);
    return km_slice_cut(&target, '?');
}

/* As a `deny` rule would match it. What can't be told apart from the endpoint counts as the endpoint. Not
 * inlined, so that other hosts' requests don't pay for its large frame. */
__attribute__((noinline)) static bool may_be_read_as(km_slice sent, km_slice endpoint) {
    static const char *const suffixes[] = {"", ".*"}; /* some frameworks route /token.json to /token */
    km_path path;
    if (km_path_read(sent, &path) != NULL)
        return true;
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    for (size_t i = 0; i < KM_COUNT(suffixes); i++) {
        km_slice pattern =
            km_slice_of(km_arena_format(&arena, "%.*s%s", KM_SLICE_ARGS(endpoint), suffixes[i]));
        km_glob glob;
        km_error err;
        if (km_failed(km_glob_compile(&arena, pattern, KM_GLOB_GENEROUS, &glob, &err)) ||
            km_glob_matches(&glob, &path))
            return true;
    }
    return false;
}

static bool is_refreshed_at(const km_secret_spec *secret, const km_host *host, uint16_t port) {
    const km_token_url *url = secret->token_url;
    return secret->type == KM_SECRET_LOGIN && url != NULL && km_host_eq(&url->host, host) &&
           (port == 0 || port == url->port);
}

bool km_is_login_refresh(const km_secret_spec *secret, const km_request_facts *request) {
    return is_refreshed_at(secret, request->host, request->port) &&
           km_slice_eq(request->method, KM_SLICE("POST")) &&
           km_slice_eq(request->path, path_of(secret->token_url));
}

bool km_decide_login_refresh(const km_task *task, const km_request_facts *request, km_verdict *out) {
    for (size_t i = 0; i < task->secret_count; i++)
        if (km_is_login_refresh(task->secrets[i], request)) {
            km_verdict_allow(
                out, NULL,
                (const char *[]){"keymoat itself answers a login's refresh, and sends nothing to ",
                                 request->host->text, NULL});
            return true;
        }
    return false;
}

bool km_decide_token_endpoint(const km_task *task, const km_host *host, uint16_t port,
                              const km_request_facts *request, bool has_rule, km_verdict *out) {
    for (size_t i = 0; i < task->secret_count; i++) {
        const km_secret_spec *secret = task->secrets[i];
        const km_token_url *url = secret->token_url;
        if (request == NULL && !has_rule && is_refreshed_at(secret, host, port)) {
            km_verdict_allow(out, NULL,
                             (const char *[]){"keymoat itself answers at ", host->text, " for the login ",
                                              secret->name, NULL});
            return true;
        }
        if (request != NULL && url != NULL && km_host_eq(&url->host, host) &&
            may_be_read_as(request->path, path_of(url))) {
            km_verdict_deny(
                out, KM_E_DENIED_BY_RULE,
                "this may be the token endpoint of the secret %s, which the sandbox can never reach",
                secret->name);
            return true;
        }
    }
    return false;
}

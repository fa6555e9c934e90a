#include "rules/sample.h"

static KM_RESULT parse_method(km_slice method, km_sample_request *out, km_error *err) {
    bool is_valid = method.len > 0 && method.len < sizeof out->method;
    for (size_t i = 0; is_valid && i < method.len; i++) {
        char c = km_ascii_lower(method.ptr[i]);
        bool is_letter = c >= 'a' && c <= 'z';
        is_valid = is_letter || c == '-' || c == '_';
        out->method[i] = (char)(is_letter ? c - 'a' + 'A' : c);
    }
    return is_valid ? KM_OK
                    : km_fail(err, KM_E_USAGE,
                              "a request is a method and a URL, as in GET https://example.com/path");
}

static bool skip_prefix(km_slice *text, km_slice prefix) {
    if (!km_slice_eq_nocase(km_slice_take(*text, prefix.len), prefix))
        return false;
    *text = km_slice_skip(*text, prefix.len);
    return true;
}

static KM_RESULT parse_url(km_slice url, km_sample_request *out, km_error *err) {
    for (size_t i = 0; i < url.len; i++)
        if ((uint8_t)url.ptr[i] <= ' ')
            return km_fail(err, KM_E_USAGE, "the URL has a space or a control character; percent-encode it");
    out->is_tls = skip_prefix(&url, KM_SLICE("https://"));
    if (!out->is_tls && !skip_prefix(&url, KM_SLICE("http://")))
        return km_fail(err, KM_E_USAGE, "the URL must start with https:// or http://");
    km_slice sent = km_slice_cut(&url, '#');
    km_slice target = km_slice_cut(&sent, '?');
    km_slice rest = target;
    km_slice authority = km_slice_cut(&rest, '/');
    if (km_slice_has(authority, '@'))
        return km_fail(err, KM_E_USAGE, "the URL has a user name, which no rule looks at; leave it out");
    if (!km_authority_parse(authority, &out->host, &out->port))
        return km_fail(err, KM_E_USAGE,
                       "the URL needs a host name in ASCII (the xn-- form) or an address, and any port must "
                       "be from 1 to 65535");
    if (out->port == 0)
        out->port = out->is_tls ? 443 : 80;
    out->path = authority.len < target.len ? km_slice_skip(target, authority.len) : KM_SLICE("/");
    return KM_OK;
}

KM_RESULT km_sample_parse(km_slice method, km_slice url, km_sample_request *out, km_error *err) {
    *out = (km_sample_request){0};
    KM_TRY(parse_method(method, out, err));
    return parse_url(url, out, err);
}

km_request_facts km_sample_facts(const km_sample_request *sample) {
    return (km_request_facts){&sample->host, sample->port, sample->is_tls, km_slice_of(sample->method),
                              sample->path};
}

/* As in the proxy, one address that passes is enough. The policy has no metadata address among them. */
static void guard_pinned(const km_task *task, const km_host *host, const km_pinned_host *pinned,
                         km_verdict *out) {
    km_verdict guarded = {0};
    for (size_t i = 0; i < pinned->address_count && guarded.decision != KM_ALLOW; i++)
        km_decide_address(task, host, &pinned->addresses[i], (km_own_addresses){0}, &guarded);
    if (out->decision == KM_ALLOW && guarded.decision != KM_ALLOW)
        *out = guarded;
}

void km_decide_sample(const km_policy *policy, const char *task_name, const km_sample_request *sample,
                      km_verdict *out) {
    const km_task *task = NULL;
    km_error err;
    if (km_failed(km_policy_task(policy, task_name, &task, &err))) {
        km_verdict_deny(out, KM_E_HOST_NOT_ALLOWED, "%s", err.reason);
        return;
    }
    km_request_facts request = km_sample_facts(sample);
    km_decide_request(task, &request, out);
    const km_pinned_host *pinned = km_policy_pinned(policy, &sample->host);
    if (pinned != NULL)
        guard_pinned(task, &sample->host, pinned, out);
}

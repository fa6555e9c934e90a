#include "rules/sample.h"

#include "rules/json/sieve.h"
#include "rules/token_endpoint.h"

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

static KM_RESULT parse_scheme(km_slice *url, km_sample_request *out, km_error *err) {
    static const struct {
        km_slice prefix;
        bool is_tls, is_connection;
    } schemes[] = {{KM_SLICE_INIT("https://"), true, false},
                   {KM_SLICE_INIT("http://"), false, false},
                   {KM_SLICE_INIT("tls://"), true, true},
                   {KM_SLICE_INIT("tcp://"), false, true}};
    for (size_t i = 0; i < KM_COUNT(schemes); i++)
        if (skip_prefix(url, schemes[i].prefix)) {
            out->is_tls = schemes[i].is_tls;
            out->is_connection = schemes[i].is_connection;
            return KM_OK;
        }
    return km_fail(err, KM_E_USAGE,
                   "the URL must start with https:// or http://, or after CONNECT with tcp:// or tls://");
}

static KM_RESULT check_connection(const km_sample_request *sample, bool has_path, km_error *err) {
    if (strcmp(sample->method, "CONNECT") != 0 || has_path || (sample->port == 0 && !sample->is_tls))
        return km_fail(
            err, KM_E_USAGE,
            "a relayed connection is written CONNECT tcp://HOST:PORT or CONNECT tls://HOST[:PORT]");
    return KM_OK;
}

static KM_RESULT parse_url(km_slice url, km_sample_request *out, km_error *err) {
    for (size_t i = 0; i < url.len; i++)
        if ((uint8_t)url.ptr[i] <= ' ')
            return km_fail(err, KM_E_USAGE, "the URL has a space or a control character; percent-encode it");
    KM_TRY(parse_scheme(&url, out, err));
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
    if (out->is_connection)
        KM_TRY(check_connection(out, rest.len > 0, err));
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
    return (km_request_facts){.host = &sample->host,
                              .port = sample->port,
                              .is_tls = sample->is_tls,
                              .method = km_slice_of(sample->method),
                              .path = sample->path};
}

/* As in the proxy, one address that passes is enough. The policy has no metadata address among them. */
static void guard_pinned(const km_task *task, const km_host *host, const km_pinned_host *pinned,
                         km_verdict *out) {
    km_verdict guarded = {0};
    for (size_t i = 0; i < pinned->address_count && guarded.decision != KM_ALLOW; i++)
        km_decide_address(task, host, &pinned->addresses[i], (km_own_addresses){0}, &guarded);
    if (out->decision != KM_DENY && guarded.decision != KM_ALLOW)
        *out = guarded;
}

/* A relay carries whatever fits it, HTTP too, so a request there is judged as its connection is, whose
 * verdict `out` comes with. */
static void decide_by_rules(const km_task *task, const km_sample_request *sample, km_verdict *out) {
    if (out->protocol == KM_PROTOCOL_TCP || (out->protocol == KM_PROTOCOL_TLS && sample->is_tls))
        return;
    km_request_facts request = km_sample_facts(sample);
    if (!sample->is_connection)
        km_decide_request(task, &request, out);
    else if (out->decision != KM_DENY)
        km_verdict_deny(out, KM_E_PROTOCOL_NOT_ALLOWED, "port %u of %s is allowed for %s only for %s",
                        sample->port, sample->host.text, task->title,
                        out->protocol == KM_PROTOCOL_TLS ? "TLS" : "HTTP, which is inspected");
}

void km_decide_sample(const km_policy *policy, const km_task *task, const km_sample_request *sample,
                      km_verdict *out) {
    km_request_facts request = km_sample_facts(sample);
    km_decide_connection(task, &sample->host, sample->port, out);
    if (out->decision == KM_ALLOW && out->protocol == KM_PROTOCOL_HTTP &&
        km_decide_login_refresh(task, &request, out))
        return;
    decide_by_rules(task, sample, out);
    const km_pinned_host *pinned = km_policy_pinned(policy, &sample->host);
    if (pinned != NULL)
        guard_pinned(task, &sample->host, pinned, out);
}

void km_decide_test(const km_policy *policy, const km_policy_test *test, uint64_t *removed, km_verdict *out) {
    *removed = 0;
    km_decide_sample(policy, test->task, &test->request, out);
    if ((out->conditions & KM_CONDITION_JSON) == 0)
        return;
    km_request_facts request = km_sample_facts(&test->request);
    KM_AUTO(km_json_duties_drop) km_json_duties duties = km_json_duties_on(test->task, &request);
    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    km_buffer_add(&body, test->body);
    km_json_sieve *sieve = km_json_sieve_new(&duties, &body);
    if (km_json_sieve_run(sieve, &(size_t){SIZE_MAX}, out) == KM_SIEVE_PASSED)
        *removed = duties.removed;
    km_json_sieve_free(sieve);
}

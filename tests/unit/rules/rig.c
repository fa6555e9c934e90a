#include "tests/unit/rules/rig.h"

#include "base/memory.h"

km_status rig_parse_bytes(km_slice text, const km_policy_options *options, const km_policy **out,
                          km_error *err) {
    /* A copy that is freed at once, so that the sanitizer sees a policy that still points into its file. */
    KM_AUTO(km_free_drop) char *copy = km_slice_dup(text);
    km_policy_file file = {{copy, text.len}, "p.yaml", "/etc/keymoat/p.yaml", "/home/u"};
    return km_policy_parse(&file, options, out, err);
}

km_status rig_parse(const char *text, const km_policy_options *options, const km_policy **out,
                    km_error *err) {
    return text != NULL ? rig_parse_bytes(km_slice_of(text), options, out, err)
                        : km_policy_parse(NULL, options, out, err);
}

const km_policy *rig_policy(const char *text) {
    return rig_policy_with(text, NULL);
}

const km_policy *rig_policy_with(const char *text, const km_policy_options *options) {
    const km_policy *policy = NULL;
    km_error err;
    if (km_failed(rig_parse(text, options, &policy, &err)))
        fail_msg("%s", err.reason);
    return policy;
}

const km_task *rig_task(const km_policy *policy) {
    const km_task *task = NULL;
    km_error err;
    assert_false(km_failed(km_policy_task(policy, NULL, &task, &err)));
    return task;
}

km_host rig_host(const char *text) {
    km_host host;
    assert_true(km_host_parse(km_slice_of(text), &host));
    return host;
}

static km_sample_request sample_of(const char *request) {
    km_slice url = km_slice_of(request);
    km_slice method = km_slice_cut(&url, ' ');
    km_sample_request sample;
    km_error err;
    if (km_failed(km_sample_parse(method, url, &sample, &err)))
        fail_msg("%s: %s", request, err.reason);
    return sample;
}

static km_verdict decide_in(const km_policy *policy, const km_task *task, const char *request) {
    km_sample_request sample = sample_of(request);
    km_verdict verdict;
    km_decide_sample(policy, task, &sample, &verdict);
    assert_int_equal(verdict.decision == KM_ALLOW, verdict.code == KM_E_NONE);
    return verdict;
}

km_verdict rig_decide(const km_policy *policy, const char *request) {
    return decide_in(policy, rig_task(policy), request);
}

km_verdict rig_decide_secret(const km_secret_spec *secret, const char *request) {
    km_sample_request sample = sample_of(request);
    km_request_facts facts = km_sample_facts(&sample);
    km_verdict verdict;
    km_decide_secret(secret, &facts, &verdict);
    return verdict;
}

void rig_expect(const km_policy *policy, const km_task *task, const rig_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        km_verdict verdict = decide_in(policy, task, cases[i].request);
        KM_AUTO(km_free_drop)
        char *outcome =
            km_format("%s%s%s", km_code_name(verdict.code), verdict.rule[0] != '\0' ? " " : "", verdict.rule);
        if (strcmp(outcome, cases[i].outcome) != 0)
            fail_msg("%s: %s, not %s", cases[i].request, outcome, cases[i].outcome);
    }
}

/* No message may repeat what could be a key, which these tests spell hunter2. */
void rig_refused(km_slice text, const char *cause) {
    POLICY *policy = NULL;
    km_error err = {0};
    km_status status = rig_parse_bytes(text, NULL, &policy, &err);
    if (status.code != KM_E_POLICY || err.code != KM_E_POLICY || strncmp(err.reason, "p.yaml:", 7) != 0 ||
        strstr(err.reason, cause) == NULL || strstr(err.reason, "hunter2") != NULL)
        fail_msg("%.*s\ngave \"%s\", not \"%s\"", KM_SLICE_ARGS(km_slice_take(text, 300)), err.reason, cause);
}

void rig_all_refused(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        rig_refused(km_slice_of(cases[i][0]), cases[i][1]);
}

void rig_expect_strings(const km_strings *list, const char *words) {
    KM_AUTO(km_buffer_drop) km_buffer joined = {0};
    for (size_t i = 0; i < list->count; i++)
        km_buffer_format(&joined, "%s%s", i > 0 ? " " : "", list->items[i]);
    assert_string_equal(km_buffer_text(&joined), words);
    assert_true(list->count == 0 || list->items[list->count] == NULL);
}

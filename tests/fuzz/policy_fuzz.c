/* The policy parser. After the file come `run`'s options, each a NUL, a letter and a value. */
#include "base/memory.h"
#include "rules/host_pattern.h"
#include "rules/sample.h"
#include "tests/fuzz/fuzz.h"

static void options_drop(km_policy_options *options) {
    km_strings_drop(&options->allow);
    km_strings_drop(&options->secrets);
    km_strings_drop(&options->private_ranges);
    km_strings_drop(&options->env);
}

static void read_options(km_slice text, km_policy_options *out) {
    km_strings *lists[] = {&out->allow, &out->secrets, &out->private_ranges, &out->env};
    while (text.len > 0) {
        km_strings *list = lists[fuzz_take_byte(&text) % KM_COUNT(lists)];
        km_strings_add(list, km_slice_cut(&text, '\0'));
    }
}

/* The text and the options are gone on return, so the sanitizer sees a policy that still points into them. */
static KM_RESULT parse(km_slice input, const km_policy **out, km_error *err) {
    km_slice text = km_slice_cut(&input, '\0');
    KM_AUTO(km_free_drop) char *copy = km_slice_dup(text);
    KM_AUTO(options_drop) km_policy_options options = {0};
    read_options(input, &options);
    return km_policy_parse(&(km_policy_file){{copy, text.len}, "p.yaml", "/etc/p.yaml", "/home/u"}, &options,
                           out, err);
}

static void check_error(const km_error *err, size_t input_len) {
    km_slice reason = km_slice_of(err->reason);
    uint64_t line = 0;
    uint64_t column = 0;
    REQUIRE(reason.len > 0 && (err->code == KM_E_POLICY || err->code == KM_E_USAGE));
    if (!km_slice_eq(km_slice_cut(&reason, ':'), KM_SLICE("p.yaml")))
        return;
    REQUIRE(km_slice_number(km_slice_cut(&reason, ':'), input_len + 2, &line) && line > 0);
    REQUIRE(km_slice_number(km_slice_cut(&reason, ':'), input_len + 2, &column) && column > 0);
}

static void check_secret(const km_secret_spec *secret) {
    REQUIRE(secret->name[0] != '\0' && strchr(secret->name, '=') == NULL);
    REQUIRE(secret->source == KM_SOURCE_FILE ? secret->from[0] == '/' : secret->from[0] != '\0');
    REQUIRE(secret->host_count > 0);
    for (size_t i = 0; i < secret->host_count; i++) {
        km_host host;
        REQUIRE(km_host_parse(secret->hosts[i].name, &host)); /* so it is not "*" */
        REQUIRE(km_slice_eq(km_host_slice(&host), secret->hosts[i].name));
    }
}

static void check_metadata_is_refused(const km_task *task) {
    static const char *const names[] = {"169.254.169.254", "fd00:ec2::254", "metadata.google.internal"};
    for (size_t i = 0; i < KM_COUNT(names); i++) {
        km_host host;
        km_verdict verdict;
        REQUIRE(km_host_parse(km_slice_of(names[i]), &host));
        km_decide_connection(task, &host, 80, &verdict);
        REQUIRE(verdict.decision == KM_DENY && verdict.code == KM_E_METADATA);
    }
}

static void check_task(const km_policy *policy, const km_task *task) {
    const km_task *found = NULL;
    km_error err;
    REQUIRE(!km_failed(km_policy_task(policy, task->name, &found, &err)) && found == task);
    check_metadata_is_refused(task);
    for (size_t i = 0; i < task->secret_count; i++)
        REQUIRE(task->secrets[i] >= policy->secrets &&
                task->secrets[i] < policy->secrets + policy->secret_count);
    /* Passing a key's source in would hand the sandbox the key. */
    for (size_t i = 0; i < task->env_pass_count; i++)
        for (size_t j = 0; j < policy->secret_count; j++)
            REQUIRE(strcmp(task->env_pass[i], policy->secrets[j].from) != 0);
}

static void check_policy(const km_policy *policy) {
    REQUIRE(km_address_is_v4(&policy->made_up_range.first) && policy->made_up_range.bits <= 96 + 24);
    for (size_t i = 0; i < policy->secret_count; i++)
        check_secret(&policy->secrets[i]);
    for (size_t i = 0; i < policy->task_count; i++)
        check_task(policy, &policy->tasks[i]);
    for (size_t i = 0; i < policy->upstream.host_count; i++)
        for (size_t j = 0; j < policy->upstream.hosts[i].address_count; j++)
            REQUIRE(!km_address_is_metadata(&policy->upstream.hosts[i].addresses[j]));
    for (size_t i = 0; i < policy->test_count; i++) {
        km_verdict verdict;
        km_decide_sample(policy, policy->tests[i].task, &policy->tests[i].request, &verdict);
        REQUIRE(verdict.decision == KM_ALLOW ? verdict.rule != NULL : verdict.code != KM_E_NONE);
    }
}

static void check(km_slice input) {
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_error err;
    if (km_failed(parse(input, &policy, &err))) {
        REQUIRE(policy == NULL);
        check_error(&err, input.len);
    } else {
        check_policy(policy);
    }
}

FUZZ(check)

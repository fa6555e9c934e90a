/* The policy parser. After the file come those that it includes, each after a byte 1, and then `run`'s
 * options, each a NUL, a letter and a value. */
#include "base/memory.h"
#include "rules/command.h"
#include "rules/host_pattern.h"
#include "rules/sample.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/rules/shelf.h"

#define LISTS_OF(options)                                                                                    \
    {                                                                                                        \
        &(options)->allow, &(options)->secrets, &(options)->private_ranges, &(options)->env,                 \
            &(options)->caps, &(options)->read, &(options)->write                                            \
    }

static void options_drop(km_policy_options *options) {
    km_strings *lists[] = LISTS_OF(options);
    for (size_t i = 0; i < KM_COUNT(lists); i++)
        km_strings_drop(lists[i]);
}

/* The byte after the lists' own chooses the tool t. */
static void read_options(km_slice text, km_policy_options *out) {
    km_strings *lists[] = LISTS_OF(out);
    while (text.len > 0) {
        size_t kind = fuzz_take_byte(&text) % (KM_COUNT(lists) + 1);
        if (kind < KM_COUNT(lists))
            km_strings_add(lists[kind], km_slice_cut(&text, '\0'));
        else
            out->tool = "t";
    }
}

/* The text and the options are gone on return, so the sanitizer sees a policy that still points into them. */
static KM_RESULT parse(km_slice input, const km_policy **out, km_error *err) {
    km_slice files = km_slice_cut(&input, '\0');
    km_slice text = km_slice_cut(&files, '\1');
    KM_AUTO(km_strings_drop) km_strings included = {0};
    while (files.len > 0)
        km_strings_add(&included, km_slice_cut(&files, '\1'));
    KM_AUTO(km_free_drop) char *copy = km_slice_dup(text);
    KM_AUTO(km_strings_drop) km_strings warnings = {0};
    KM_AUTO(options_drop) km_policy_options options = {.includer = SHELF(included), .warnings = &warnings};
    read_options(input, &options);
    return km_policy_parse(&(km_policy_file){{copy, text.len}, "p.yaml", "/etc/p.yaml", "/home/u"}, &options,
                           out, err);
}

static void check_error(const km_error *err, size_t input_len) {
    km_slice reason = km_slice_of(err->reason);
    uint64_t line = 0;
    uint64_t column = 0;
    REQUIRE(reason.len > 0 && (err->code == KM_E_POLICY || err->code == KM_E_USAGE));
    km_slice name = km_slice_cut(&reason, ':');
    if (!km_slice_eq(name, KM_SLICE("p.yaml")) && !km_slice_starts(name, KM_SLICE("t/")))
        return;
    REQUIRE(km_slice_number(km_slice_cut(&reason, ':'), input_len + 2, &line) && line > 0);
    REQUIRE(km_slice_number(km_slice_cut(&reason, ':'), input_len + 2, &column) && column > 0);
}

static void check_secret(const km_secret_spec *secret) {
    REQUIRE(secret->name[0] != '\0' && strchr(secret->name, '=') == NULL);
    REQUIRE(secret->from.path == NULL || secret->from.path[0] == '/');
    REQUIRE(secret->from.items.count <= KM_SOURCE_MAX_ITEMS && secret->variables.count > 0);
    REQUIRE((secret->from.kind == KM_SOURCE_EXEC) == (secret->from.words.count > 0));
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

static void check_caps(const km_caps *caps) {
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++) {
        km_amount_text written = km_cap_format(cap, caps->values[cap]);
        uint64_t again = 0;
        km_error err;
        REQUIRE(km_failed(km_cap_parse(cap, km_slice_of(written.text), &again, &err)) != caps->is_named[cap]);
        REQUIRE(again == caps->values[cap]);
    }
}

/* The file is one that every name means, but not once the sandbox can write it. */
static void check_command(const km_task *task, const km_strings *argv) {
    km_exec_facts facts = {
        .argv = *argv,
        .program = {(char *)"/x", task->commands.names, task->commands.names, .is_writable = false}};
    km_verdict verdict;
    km_decide_command(task, &facts, &verdict);
    REQUIRE(verdict.decision != KM_ALLOW || (verdict.rule[0] != '\0') == task->commands.is_gated);
    facts.program.is_writable = true;
    km_decide_command(task, &facts, &verdict);
    REQUIRE((verdict.decision != KM_ALLOW) == task->commands.is_gated);
    REQUIRE((verdict.decision == KM_ESCALATE) == (task->commands.is_gated && task->escalates_otherwise));
}

static void check_task(const km_policy *policy, const km_task *task) {
    const km_task *found = NULL;
    km_error err;
    REQUIRE(km_failed(km_policy_scope(policy, task->name, task->tool, &found, &err)) == task->has_tools);
    REQUIRE(found == task);
    REQUIRE(!task->uses_judge || policy->judge.has_proxy);
    check_caps(&task->caps);
    check_metadata_is_refused(task);
    for (size_t i = 0; i < task->secret_count; i++)
        REQUIRE(task->secrets[i] >= policy->secrets &&
                task->secrets[i] < policy->secrets + policy->secret_count);
    /* Passing a key's source in would hand the sandbox the key. */
    for (size_t i = 0; i < task->env_pass_count; i++)
        for (size_t j = 0; j < policy->secret_count; j++)
            REQUIRE(policy->secrets[j].from.kind != KM_SOURCE_ENV ||
                    !km_strings_has(&policy->secrets[j].from.items, task->env_pass[i]));
}

static void check_policy(const km_policy *policy) {
    REQUIRE(km_address_is_v4(&policy->made_up_range.first) && policy->made_up_range.bits <= 96 + 24);
    for (size_t i = 0; i < policy->secret_count; i++)
        check_secret(&policy->secrets[i]);
    for (size_t i = 0; i < policy->task_count; i++) {
        check_task(policy, &policy->tasks[i]);
        for (size_t j = 0; j < policy->tasks[i].tool_count; j++)
            check_task(policy, &policy->tasks[i].tools[j]);
    }
    for (size_t i = 0; i < policy->upstream.host_count; i++)
        for (size_t j = 0; j < policy->upstream.hosts[i].address_count; j++)
            REQUIRE(!km_address_is_metadata(&policy->upstream.hosts[i].addresses[j]));
    for (size_t i = 0; i < policy->test_count; i++) {
        if (policy->tests[i].command.count > 0) {
            check_command(policy->tests[i].task, &policy->tests[i].command);
            continue;
        }
        km_verdict verdict;
        km_decide_sample(policy, policy->tests[i].task, &policy->tests[i].request, &verdict);
        REQUIRE(verdict.decision == KM_ALLOW ? verdict.rule[0] != '\0' : verdict.code != KM_E_NONE);
        REQUIRE((verdict.decision == KM_ESCALATE) == (verdict.code == KM_E_APPROVAL_NEEDED));
        REQUIRE(!verdict.needs_judge || (verdict.decision != KM_DENY && policy->tests[i].task->uses_judge));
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

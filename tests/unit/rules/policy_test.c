#include <pthread.h>

#include "base/file.h"
#include "tests/unit/rules/rig.h"
#include "tests/unit/rules/shelf.h"

static const km_policy *load_sample(void) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_buffer_drop) km_buffer tenant = {0};
    km_error err;
    if (km_failed(km_file_read("tests/samples/policy-v1.yaml", "the sample", KM_MIB(1), &text, &err)) ||
        km_failed(km_file_read("tests/samples/tenants/acme.yaml", "the sample", KM_MIB(1), &tenant, &err)))
        fail_msg("%s; run this from the top of the repository", err.reason);
    return rig_policy_with(km_buffer_text(&text), WITH(WORDS(km_buffer_text(&tenant))));
}

static void assert_address(const km_address *address, const char *expected) {
    km_address_text formatted = km_address_format(address);
    assert_string_equal(formatted.text, expected);
}

TEST(the_sample_gives_its_secrets_and_tasks) {
    POLICY *policy = load_sample();
    const km_secret_spec *secrets = policy->secrets;
    assert_int_equal(policy->secret_count, 10);
    assert_true(secrets[0].from.kind == KM_SOURCE_ENV && !secrets[0].is_optional &&
                !secrets[0].allows_plaintext);
    assert_string_equal(secrets[0].from.items.items[0], "API_KEY");
    assert_true(secrets[1].from.kind == KM_SOURCE_ENV && secrets[1].is_optional);
    assert_string_equal(secrets[1].from.items.items[0], "HOST_GIT_TOKEN");
    assert_true(secrets[2].from.kind == KM_SOURCE_FILE && secrets[2].allows_plaintext);
    assert_string_equal(secrets[2].from.path, "/etc/keymoat/keys/local.txt");
    assert_true(secrets[3].allows_foreign && secrets[3].skips_scrubbing && !secrets[2].skips_scrubbing);
    rig_expect_strings(&secrets[3].variables, "SERVICE_KEY");
    rig_expect_strings(&secrets[3].headers, "x-token");
    assert_true(secrets[4].is_for_git && secrets[4].timeout_ms == 60000 && secrets[4].refresh_ms == 1800000);
    const km_task *task = rig_task(policy);
    assert_true(task->secret_count == 2 && task->secrets[1] == &secrets[1]);
    assert_true(task->env_pass_count == 1 && task->env_set_count == 1 && task->private_count == 0);
    assert_string_equal(task->env_pass[0], "EDITOR");
    assert_string_equal(task->env_set[0].name, "CI");
    assert_string_equal(task->env_set[0].value, "1");
    EXPECT(policy, {"GET http://model.test:11434/", "host-not-allowed"});
}

TEST(the_sample_gives_its_network_and_passes_its_tests) {
    POLICY *policy = load_sample();
    assert_string_equal(policy->upstream.ca_path, "/etc/keymoat/corp.pem");
    assert_true(policy->upstream.dns_count == 2 && policy->upstream.host_count == 2);
    assert_true(policy->upstream.dns[0].port == 53 && policy->upstream.dns[1].port == 5353);
    assert_address(&policy->upstream.dns[1].address, "192.0.2.54");
    km_host host = rig_host("DOCS.example.test");
    assert_address(&km_policy_pinned(policy, &host)->addresses[1], "2001:db8::7");
    host = rig_host("x.docs.example.test");
    assert_null(km_policy_pinned(policy, &host));
    assert_address(&policy->made_up_range.first, "100.96.0.0");
    assert_int_equal(policy->test_count, 13);
    for (size_t i = 0; i < policy->test_count; i++) {
        if (policy->tests[i].command.count > 0)
            continue; /* `keymoat check` runs those */
        km_verdict verdict;
        km_decide_sample(policy, policy->tests[i].task, &policy->tests[i].request, &verdict);
        assert_int_equal(verdict.decision, policy->tests[i].expected);
    }
}

TEST(defaults_and_the_hash_of_a_minimal_file) {
    POLICY *policy = rig_policy("version: 1\n");
    assert_address(&policy->made_up_range.first, "198.18.0.0");
    assert_int_equal(policy->made_up_range.bits, 96 + 15);
    assert_string_equal(policy->hash, "09bfcc6a14b83e2192b8673677725c84883ee9cd0c70e45c9ec09daa8f2b2847");
}

TEST(files_read_the_same_as_people_save_them) {
    static const char *const texts[] = {
        "\xef\xbb\xbfversion: 1\r\ntasks:\r\n  default:\r\n    allow:\r\n      - a.test\r\n",
        "%YAML 1.1\n---\nversion: '1'\ntasks:\n  default:\n    allow: A.TEST.\t# note\n...\n",
        "{\n\t\"version\": 1,\n\t\"tasks\": {\"default\": {\"allow\": [\"a.test\"]}}\n}",
        "tasks:\n  other:\n  default:\n    deny:\n    env: ~\n    allow: "
        "[a.test]\nsecrets:\ntests:\nversion: 1",
        "version: 1\ntasks:\n  other: {allow: &hosts [&one {id: x, host: b.test}]}\n  third: {allow: "
        "*hosts}\n  default: {allow: [a.test, *one]}",
        TASK("allow: {host: a.test, subdomains: No, ports: '443'}, otherwise: Deny"),
    };
    for (size_t i = 0; i < KM_COUNT(texts); i++) {
        POLICY *policy = rig_policy(texts[i]);
        EXPECT(policy, {"GET https://a.test/", "allowed allow[0]"});
    }
}

TEST(utf16_is_read_in_either_byte_order) {
    for (int is_big_endian = 0; is_big_endian < 2; is_big_endian++) {
        KM_AUTO(km_buffer_drop) km_buffer text = {0};
        km_buffer_add_text(&text, is_big_endian ? "\xfe\xff" : "\xff\xfe");
        for (const char *c = TASK("allow: a.test"); *c != '\0'; c++)
            km_buffer_format(&text, "%c%c", is_big_endian ? 0 : *c, is_big_endian ? *c : 0);
        POLICY *policy = NULL;
        km_error err;
        assert_false(km_failed(rig_parse_bytes(km_buffer_slice(&text), NULL, &policy, &err)));
        EXPECT(policy, {"GET https://a.test/", "allowed allow[0]"});
    }
}

TEST(hosts_near_a_public_suffix_or_metadata_are_accepted) {
    POLICY *policy =
        rig_policy("{version: 1, secrets: {A: {hosts: ['*.amazonaws.com', github.io], from: 'file:~/key'}},"
                   "upstream: {dns: 169.254.169.253},"
                   "tasks: {default: {allow: [ollama, me.github.io, {host: github.io, subdomains: false}], "
                   "deny: [com, 169.254.169.254]}}}");
    assert_string_equal(policy->secrets[0].from.path, "/home/u/key");
    EXPECT(policy, {"GET https://ollama/", "allowed allow[0]"},
           {"GET https://you.github.io/", "host-not-allowed"});
}

TEST(a_pinned_address_passes_the_guard) {
    POLICY *policy = rig_policy("{version: 1, upstream: {hosts: {a.test: 10.0.0.1, b.test: 10.1.0.1}},"
                                "tasks: {default: {allow: '*', private: 10.1.0.0/16}}}");
    EXPECT(policy, {"GET https://a.test/", "private-address"}, {"GET https://b.test/", "allowed allow[0]"});
}

TEST(an_unknown_task_lists_the_known_ones) {
    POLICY *policy = rig_policy("{version: 1, tasks: {build: {}, ci: {}}}");
    const km_task *task = NULL;
    km_error err;
    assert_true(km_failed(km_policy_task(policy, NULL, &task, &err)));
    assert_string_equal(err.reason, "there is no task 'default': the policy has build, ci");
}

TEST(a_policy_of_many_rules_finds_each) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_add_text(&text, "version: 1\ntasks:\n  default:\n    allow:\n");
    for (int i = 0; i < 50000; i++)
        km_buffer_format(&text, "    - {id: r%d, host: h%d.test}\n", i, i);
    POLICY *policy = rig_policy(km_buffer_text(&text));
    EXPECT(policy, {"GET https://h0.test/", "allowed r0"}, {"GET https://x.h49999.test/", "allowed r49999"},
           {"GET https://h50000.test/", "host-not-allowed"});
}

static void *retain_and_release(void *policy) {
    for (int i = 0; i < 100000; i++)
        km_policy_release(km_policy_retain(policy));
    km_policy_release(policy);
    return NULL;
}

TEST(a_snapshot_lives_until_its_last_holder_lets_go) {
    POLICY *policy = rig_policy(TASK("allow: a.test"));
    pthread_t threads[4];
    for (size_t i = 0; i < KM_COUNT(threads); i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, retain_and_release, (void *)km_policy_retain(policy)), 0);
    for (size_t i = 0; i < KM_COUNT(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    EXPECT(policy, {"GET https://a.test/", "allowed allow[0]"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_gives_its_secrets_and_tasks),
        cmocka_unit_test(the_sample_gives_its_network_and_passes_its_tests),
        cmocka_unit_test(defaults_and_the_hash_of_a_minimal_file),
        cmocka_unit_test(files_read_the_same_as_people_save_them),
        cmocka_unit_test(utf16_is_read_in_either_byte_order),
        cmocka_unit_test(hosts_near_a_public_suffix_or_metadata_are_accepted),
        cmocka_unit_test(a_pinned_address_passes_the_guard),
        cmocka_unit_test(an_unknown_task_lists_the_known_ones),
        cmocka_unit_test(a_policy_of_many_rules_finds_each),
        cmocka_unit_test(a_snapshot_lives_until_its_last_holder_lets_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "rules/registry/demand.h"
#include "tests/unit/rules/rig.h"

#define REGISTRY(keys) TASK("allow: {host: r.test, registry: {" keys "}}")
#define OK "allowed allow[0]"
#define NO "package-not-allowed allow[0]"

TEST(npm_is_read_by_its_lists_and_never_written) {
    POLICY *policy =
        rig_policy(REGISTRY("type: npm, allow: ['left-*', '@acme/*', Big], deny: [left-pad, '@acme/old']"));
    EXPECT(policy, {"GET https://r.test/left-right", OK}, {"HEAD https://r.test/left-right/", OK},
           {"GET https://r.test/left-right/1.0.0", OK}, {"GET https://r.test/left-right/latest", OK},
           {"GET https://r.test/left-right/-/left-right-1.0.0-rc.1.tgz", OK},
           {"GET https://r.test/@acme%2fui", OK}, {"GET https://r.test/%40acme/ui/-/ui-1.0.0.tgz", OK},
           {"GET https://r.test/@acme/ui/-/@acme/ui-1.0.0.tgz", OK}, {"GET https://r.test/Big", OK},
           {"GET https://r.test/-/ping", OK}, {"POST https://r.test/-/npm/v1/security/advisories/bulk", OK});
    EXPECT(policy, {"GET https://r.test/left-pad", NO}, {"GET https://r.test/left-PAD", NO},
           {"GET https://r.test/left%2dpad", NO}, {"GET https://r.test/left%252dpad", NO},
           {"GET https://r.test/left-pad.", NO}, {"GET https://r.test/left-pad;x", NO},
           {"GET https://r.test/@acme%2Fold", NO}, {"GET https://r.test/@acme/old/1.0.0", NO},
           {"GET https://r.test/big", NO}, {"GET https://r.test/other", NO}, {"GET https://r.test/@acme", NO},
           {"GET https://r.test/left-right/-/left-pad-1.0.0.tgz", NO},
           {"GET https://r.test/left-/-/left-pad-1.0.0.tgz", NO}, {"GET https://r.test/", NO},
           {"GET https://r.test/-/npm/v1/tokens", NO}, {"PUT https://r.test/left-right", NO},
           {"DELETE https://r.test/left-right/-/left-right-1.0.0.tgz", NO},
           {"POST https://r.test/-/ping", NO}, {"PUT https://r.test/-/npm/v1/security/audits", NO},
           {"GET https://r.test/left-right/../left-pad", "request-not-allowed"},
           {"GET https://www.r.test/left-right", "host-not-allowed"});
}

TEST(pypi_names_are_normalised_in_pages_and_files) {
    POLICY *policy = rig_policy(REGISTRY("type: pypi, deny: [Evil_Thing, 'bad.*'], files: f.test"));
    EXPECT(policy, {"GET https://r.test/simple/", OK}, {"GET https://r.test/simple/evil", OK},
           {"GET https://r.test/pypi/good/1.0/json", OK},
           {"GET https://r.test/packages/ab/good-1.0%2Bcpu-py3-none-any.whl.metadata", OK},
           {"GET https://f.test/ab/good-1.0.tar.gz", OK}, {"GET https://r.test/simple/evil-thing/", NO},
           {"GET https://r.test/simple/EVIL._-thing", NO}, {"GET https://r.test/simple/bad-x/", NO},
           {"GET https://r.test/pypi/evil.thing/json", NO},
           {"GET https://f.test/evil_thing-1-py3-none-any.whl", NO},
           {"GET https://f.test/good/Evil-Thing-1.0-1.zip", NO}, {"GET https://f.test/bad-2to3-1.0.tgz", NO},
           {"GET https://f.test/evil_thing-1-py3-none-any.whl.metadata", NO},
           {"GET https://f.test/simple/good/", NO}, {"GET https://f.test/good-1.0.tar.gz/", NO},
           {"GET https://r.test/project/good/", NO}, {"POST https://r.test/legacy/", NO},
           {"PUT https://f.test/good-1.0.tar.gz", NO});
}

TEST(a_broader_rule_opens_the_rest_of_the_host_and_none_of_the_registry) {
    POLICY *policy = rig_policy(TASK("allow: [{host: r.test, registry: {type: npm, path: /a/npm/, deny: x}},"
                                     " {host: r.test, registry: {type: pypi, path: /py/simple}}, r.test]"));
    EXPECT(policy, {"GET https://r.test/a/npm/y", OK}, {"GET https://r.test/a/npm/x", NO},
           {"GET https://r.test//a/NPM/x", NO}, {"GET https://r.test/a;v/npm/y", NO},
           {"GET https://r.test/a%2fnpm/x", NO}, {"GET https://r.test/a/%256epm/x", NO},
           {"PUT https://r.test/a/npm/y", NO}, {"POST https://r.test/py", "package-not-allowed allow[1]"},
           {"PUT https://r.test/a/npm2/x", "allowed allow[2]"});
    assert_int_equal(rig_decide(policy, "GET https://r.test/a/npm/y").conditions, KM_CONDITION_REGISTRY);
    assert_int_equal(rig_decide(policy, "GET https://r.test/other").conditions, 0);
}

TEST(one_host_may_have_both_kinds) {
    POLICY *policy = rig_policy(TASK("allow: [{host: r.test, registry: {type: npm, path: /npm}},"
                                     " {host: r.test, registry: {type: pypi}}]"));
    EXPECT(policy, {"GET https://r.test/npm/a/-/a-1.0.0.tgz", OK},
           {"GET https://r.test/simple/a/", "allowed allow[1]"},
           {"GET https://r.test/NPM/a", "package-not-allowed allow[1]"});
}

static km_sample_request sample_of(const char *method, const char *url) {
    km_sample_request sample;
    km_error err;
    assert_false(km_failed(km_sample_parse(km_slice_of(method), km_slice_of(url), &sample, &err)));
    return sample;
}

TEST(a_file_gets_the_longest_age_of_any_rule_for_its_index) {
    POLICY *policy =
        rig_policy(TASK("allow: [{host: 'r.test:8443', registry: {type: pypi, min_age: 1h, files: f.test}},"
                        " {host: 'r.test:8443', registry: {type: pypi, min_age: 2d, deny: b}}]"));
    EXPECT(policy, {"GET https://f.test/b-1.0.zip", "package-not-allowed allow[1]"});
    km_sample_request sample = sample_of("GET", "https://f.test/x/A.b-1.0.zip");
    km_request_facts request = km_sample_facts(&sample);
    km_package_demand demand;
    assert_true(km_registry_demand(rig_task(policy), &request, &demand));
    assert_string_equal(demand.package.name, "a-b");
    assert_string_equal(demand.registry.host.text, "r.test");
    assert_int_equal(demand.registry.port, 8443);
    assert_string_equal(demand.rule, "allow[1]");
    const int64_t now = 1000000, two_days = 172800;
    assert_true(km_package_is_old_enough(&demand, now - two_days, now));
    assert_false(km_package_is_old_enough(&demand, now - two_days + 1, now));
    assert_false(km_package_is_old_enough(&demand, now + two_days, now));
    assert_false(km_package_is_old_enough(&demand, 0, now));
}

/* KM_E_NOT_FOUND stands for no verdict. */
static km_code decide_linked(const km_policy *policy, const char *index, const char *method,
                             const char *url) {
    km_sample_request sample = sample_of(method, url);
    km_request_facts request = km_sample_facts(&sample);
    km_package_demand demand = {.registry = {KM_REGISTRY_PYPI, rig_host(index), 443, true, "/simple"}};
    km_pypi_read_file(request.path, &demand.package);
    km_verdict verdict;
    return km_decide_linked_file(rig_task(policy), &request, false, &demand, &verdict) ? verdict.code
                                                                                       : KM_E_NOT_FOUND;
}

TEST(a_link_opens_no_way_past_another_rule) {
    POLICY *policy = rig_policy(TASK("allow: [{host: r.test, registry: {type: pypi, deny: b}}, plain.test],"
                                     "deny: [d.test, {host: p.test, paths: '/no/**'}], escalate: e.test"));
    static const struct {
        const char *method, *url;
        km_code code;
    } cases[] = {{"GET", "https://f.test/a-1.0.zip", KM_E_NONE},
                 {"GET", "https://f.test/b-1.0.zip", KM_E_PACKAGE_NOT_ALLOWED},
                 {"PUT", "https://f.test/a-1.0.zip", KM_E_PACKAGE_NOT_ALLOWED},
                 {"GET", "https://f.test/x/../a-1.0.zip", KM_E_PACKAGE_NOT_ALLOWED},
                 {"GET", "https://d.test/a-1.0.zip", KM_E_DENIED_BY_RULE},
                 {"GET", "https://p.test/no/a-1.0.zip", KM_E_DENIED_BY_RULE},
                 {"GET", "https://p.test/x/../no/a-1.0.zip", KM_E_HOST_NOT_ALLOWED},
                 {"GET", "https://e.test/a-1.0.zip", KM_E_APPROVAL_NEEDED},
                 {"GET", "https://10.0.0.1/a-1.0.zip", KM_E_PRIVATE_ADDRESS},
                 {"GET", "http://metadata.goog/a-1.0.zip", KM_E_METADATA}};
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_int_equal(decide_linked(policy, "r.test", cases[i].method, cases[i].url), cases[i].code);
    assert_int_equal(decide_linked(policy, "plain.test", "GET", cases[0].url), KM_E_NOT_FOUND);
}

TEST(files_are_the_only_other_hosts_that_a_link_opens) {
    POLICY *policy =
        rig_policy(TASK("allow: [{host: r.test, registry: {type: pypi, path: /simple}},"
                        " {host: r.test, registry: {type: pypi, files: [f.test, 'g.test:8443']}},"
                        " {host: n.test, registry: {type: pypi, files: []}}]"));
    static const struct {
        const char *index, *url;
        km_code code;
    } cases[] = {{"r.test", "https://f.test/a-1.0.zip", KM_E_NONE},
                 {"r.test", "https://g.test:8443/a-1.0.zip", KM_E_NONE},
                 {"r.test", "https://f.test:8443/a-1.0.zip", KM_E_PORT_NOT_ALLOWED},
                 {"r.test", "https://g.test/a-1.0.zip", KM_E_PORT_NOT_ALLOWED},
                 {"r.test", "https://r.test:8443/a-1.0.zip", KM_E_PORT_NOT_ALLOWED},
                 {"r.test", "https://www.f.test/a-1.0.zip", KM_E_HOST_NOT_ALLOWED},
                 {"n.test", "https://n.test/a-1.0.zip", KM_E_NONE},
                 {"n.test", "https://h.test/a-1.0.zip", KM_E_HOST_NOT_ALLOWED}};
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_int_equal(decide_linked(policy, cases[i].index, "GET", cases[i].url), cases[i].code);
}

TEST(a_faulty_registry_names_its_fault) {
    static const char *const cases[][2] = {
        {REGISTRY("min_age: 2d"), "needs the key 'type'"},
        {REGISTRY("type: cargo"), "'type' is npm or pypi"},
        {REGISTRY("type: npm, min_age: 2"), "min_age"},
        {REGISTRY("type: npm, allow: []"), "'allow' is empty"},
        {REGISTRY("type: npm, deny: a@1.0.0"), "with no version"},
        {REGISTRY("type: npm, deny: '@acme'"), "@acme/*"},
        {REGISTRY("type: pypi, deny: a==1"), "with no version"},
        {REGISTRY("type: npm, path: 'https://r.test/a'"), "with no host"},
        {REGISTRY("type: npm, path: /a/../b"), "a dot segment"},
        {REGISTRY("type: npm, files: f.test"), "only a pypi registry"},
        {REGISTRY("type: pypi, files: '*.f.test'"), "without *"},
        {REGISTRY("type: pypi, files: r.test"), "other hosts"},
        {TASK("deny: {host: r.test, registry: {type: npm}}"), "a deny rule refuses all"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(npm_is_read_by_its_lists_and_never_written),
        cmocka_unit_test(pypi_names_are_normalised_in_pages_and_files),
        cmocka_unit_test(a_broader_rule_opens_the_rest_of_the_host_and_none_of_the_registry),
        cmocka_unit_test(one_host_may_have_both_kinds),
        cmocka_unit_test(a_file_gets_the_longest_age_of_any_rule_for_its_index),
        cmocka_unit_test(a_link_opens_no_way_past_another_rule),
        cmocka_unit_test(files_are_the_only_other_hosts_that_a_link_opens),
        cmocka_unit_test(a_faulty_registry_names_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

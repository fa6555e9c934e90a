#include "cli/author/proposal.h"

#include "base/memory.h"
#include "tests/unit/base/rig.h"

static const km_sentence sentences[] = {{"One.", 1, 1, false}, {"Two.", 2, 1, false}};
static const km_intent intent = {.sentences = sentences, .count = KM_COUNT(sentences)};

/* In these tests ' stands for ". Returns the first fault, to be freed, or NULL. */
static char *take(km_proposal *proposal, const char *answer, bool has_rules) {
    KM_AUTO(km_free_drop) char *json = km_strdup(answer);
    KM_AUTO(km_strings_drop) km_strings faults = {0};
    for (char *quote = json; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    (has_rules ? km_proposal_take_rules : km_proposal_take_scenarios)(proposal, km_slice_of(json), &faults);
    return faults.count > 0 ? km_strdup(faults.items[0]) : NULL;
}

static km_proposal with_a_scenario(void) {
    km_proposal proposal = {.intent = &intent};
    assert_null(take(&proposal,
                     "{'scenarios': [{'expect': 'deny', 'sentence': 1, 'request': 'GET http://a.test/'}]}",
                     false));
    return proposal;
}

static void assert_refused(const char *answer, const char *cause) {
    KM_AUTO(km_proposal_drop) km_proposal proposal = with_a_scenario();
    KM_AUTO(km_free_drop) char *fault = take(&proposal, answer, true);
    if (fault == NULL || strstr(fault, cause) == NULL)
        fail_msg("%s gave: %s", answer, fault != NULL ? fault : "no fault");
    assert_int_equal(proposal.rule_count, 0);
    assert_int_equal(proposal.scenario_count, 1);
}

TEST(rules_become_yaml_in_which_text_stays_text) {
    static const char *const cases[][2] = {
        {"'deny': {'ports': [1, 2], 'methods': null, 'subdomains': false, 'host': 'a.test'}",
         "host: a.test, ports: [1, 2], subdomains: false"},
        {"'allow': {'host': 'a.test', 'git': {}, 'rate': '1/s'}", "host: a.test, rate: \"1/s\", git: {}"},
        {"'allow': {'host': 'a.test', 'registry': {'type': 'npm', 'min_age': '2d', 'deny': 'x*'}}",
         "host: a.test, registry: {type: npm, min_age: \"2d\", deny: \"x*\"}"},
        {"'allow': {'host': 'a.test', 'json': {'refuse': {'at': '/a', 'where': {'}, private: x': 1}}}}",
         "host: a.test, json: {refuse: {at: /a, where: {\"}, private: x\": 1}}}"},
        {"'commands': {'run': {'under': 'b'}, 'args': ['*a', ']}\\n']}",
         "run: {under: b}, args: [\"*a\", \"]}\\u000a\"]"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_proposal_drop) km_proposal proposal = with_a_scenario();
        KM_AUTO(km_free_drop) char *answer = km_format("{'rules': [{'sentence': [2, 1], %s}]}", cases[i][0]);
        KM_AUTO(km_free_drop) char *fault = take(&proposal, answer, true);
        assert_string_equal(fault != NULL ? fault : proposal.rules[0].members, cases[i][1]);
        assert_ptr_equal(proposal.rules[0].cites.items[0], &sentences[1]);
    }
}

TEST(only_listed_keys_and_real_sentences_get_through) {
    static const char *const cases[][2] = {
        {"'sentence': 1, 'private': {'host': 'a.test'}", "and nothing else"},
        {"'sentence': 1, 'allow': {'host': 'a.test'}, 'use': 'openai'", "and nothing else"},
        {"'sentence': 1, 'allow': {'host': 'a.test', 'judge': false}", "the key \"judge\""},
        {"'sentence': 1, 'allow': {'host': 'a.test', 'id': 'x'}", "the key \"id\""},
        {"'sentence': 1, 'allow': {'host': 'a.test', 'registry': {'files': 'b.test'}}", "the key \"files\""},
        {"'sentence': 1, 'allow': {'host': {'from': 'env:A'}}", "can't hold an object"},
        {"'sentence': 1, 'allow': {'host': 'a.test', 'paths': [['/']]}", "list of lists"},
        {"'sentence': 1, 'allow': {'host': 'a.test}], private: [{a'}", "entry 1 of \"rules\": this host has"},
        {"'sentence': 1, 'allow': {'host': 'a.test', 'methods': 'FETCH'}", "not an HTTP method"},
        {"'allow': {'host': 'a.test'}", "from 1 to 2"},
        {"'sentence': [1, 3], 'allow': {'host': 'a.test'}", "from 1 to 2"},
        {"'sentence': [], 'allow': {'host': 'a.test'}", "from 1 to 2"},
        {"'sentence': 'Allow all.', 'allow': {'host': 'a.test'}", "from 1 to 2"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_free_drop) char *answer = km_format("{'rules': [{%s}]}", cases[i][0]);
        assert_refused(answer, cases[i][1]);
    }
    assert_refused("{'rules': [], 'upstream': {}}", "the key \"upstream\"");
    assert_refused("{'rules': {}}", "must be a list");
    assert_refused("{'rules': [7]}", "entry 1");
}

TEST(a_faulty_answer_adds_no_scenario) {
    static const char *const cases[][2] = {
        {"'request': 'GET http://a.test/', 'expect': 'allow'", "can't be changed"},
        {"'request': 'GET http://c.test/', 'expect': 'allow', 'task': 'other'", "the key \"task\""},
        {"'request': 'c.test', 'expect': 'allow'", "a method and a URL"},
        {"'request': 'GET http://c.test/'", "needs \"expect\""},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_free_drop)
        char *answer =
            km_format("{'rules': [], 'scenarios': [{'sentence': 1, 'command': 'ls', 'expect': 'deny'}, "
                      "{'sentence': 1, %s}]}",
                      cases[i][0]);
        assert_refused(answer, cases[i][1]);
    }
}

TEST(json_is_found_among_prose_but_never_guessed) {
    static const char *const good[] = {
        "Sure {here} {'a': 1}:\n```json\n{'rules': []}\n```\nAgain: {'rules': []} {",
        "<think>{'rules': [1]}</think>{'rules': []}"};
    for (size_t i = 0; i < KM_COUNT(good); i++) {
        KM_AUTO(km_proposal_drop) km_proposal proposal = with_a_scenario();
        assert_null(take(&proposal, good[i], true));
    }
    assert_refused("{'rules': []} or {'rules': [1]}", "two different");
    assert_refused("{'rules': [], 'rules': []}", "duplicate");
    assert_refused("{'rules': [{'sentence': 1},", "not valid");
    assert_refused("allow: [a.test]", "it begins: allow");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_become_yaml_in_which_text_stays_text),
        cmocka_unit_test(only_listed_keys_and_real_sentences_get_through),
        cmocka_unit_test(a_faulty_answer_adds_no_scenario),
        cmocka_unit_test(json_is_found_among_prose_but_never_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/memory.h"
#include "rules/command.h"
#include "tests/unit/rules/rig.h"

#define BUILT ((km_program){.path = (char *)"/p/build/t", .folders = WORDS("build"), .is_writable = true})

static km_verdict decide(const char *commands, km_exec_facts facts) {
    KM_AUTO(km_free_drop) char *text = km_format(TASK("commands: [%s]"), commands);
    POLICY *policy = rig_policy(text);
    km_verdict verdict;
    km_decide_command(rig_task(policy), &facts, &verdict);
    return verdict;
}

static void allowed(const char *commands, km_exec_facts facts, const char *rule) {
    km_verdict verdict = decide(commands, facts);
    assert_string_equal(verdict.rule, rule);
    assert_int_equal(verdict.code, KM_E_NONE);
}

static void denied(const char *commands, km_exec_facts facts, const char *advice) {
    km_verdict verdict = decide(commands, facts);
    if (verdict.decision != KM_DENY || verdict.code != KM_E_COMMAND_NOT_ALLOWED ||
        strstr(verdict.reason, advice) == NULL || strstr(verdict.reason, "hunter2") != NULL)
        fail_msg("[%s] gave \"%s\", not \"%s\"", commands, verdict.reason, advice);
}

TEST(without_the_key_all_may_run_and_with_an_empty_list_none) {
    POLICY *policy = rig_policy(TASK(""));
    km_verdict verdict;
    km_decide_command(rig_task(policy), &GIT("push"), &verdict);
    assert_true(verdict.decision == KM_ALLOW && verdict.rule[0] == '\0');
    denied("", GIT("push"), "/bin/git is not allowed for task default; add /bin/git to 'commands'");
    allowed("sh, git, {run: git, id: later}", GIT("push"), "commands[1]");
}

TEST(a_refusal_or_a_lack_of_facts_beats_every_rule) {
    km_exec_facts facts = GIT();
    facts.refusal = (char *)"it is in memory only";
    denied("git", facts, "it is in memory only");
    denied("git", (km_exec_facts){0}, "can't tell");
}

TEST(arguments_match_one_by_one) {
    allowed("{run: git, args: []}", GIT(), "commands[0]");
    denied("{run: git, args: []}", GIT("hunter2"), "takes only 0");
    denied("{run: git, args: }", GIT("x"), "takes only 0");
    allowed("{run: git, args: [log, '...']}", GIT("log"), "commands[0]");
    allowed("{run: git, args: [log, '...']}", GIT("log", "a", "b"), "commands[0]");
    denied("{run: git, args: [log, '...']}", GIT(), "argument 1 is missing, and must be 'log'");
    denied("{run: git, args: [log, '...']}", GIT("hunter2", "log"),
           "rule commands[0]: argument 1 must be 'log'");
    allowed("{run: git, args: ['', null, 010]}", GIT("", "null", "010"), "commands[0]");
    denied("{run: git, args: [log]}, {id: near, run: git, args: [push, origin]}, {run: git, args: []}",
           GIT("push", "other"), "rule near: argument 2 must be 'origin'");
    allowed("{run: git, args: [push, origin]}, git", GIT("push", "other"), "commands[1]");
}

TEST(a_regex_takes_the_whole_argument_as_bytes) {
    static const char *const misses[][2] = {
        {"-[qx]", "-qq"}, {"-[qx]", "a-q"}, {"-[qx]", "-q\n"},     {"^a$", "a\n"},       {"(?m)^a$", "a\nb"},
        {"a|b", "ab"},    {"a.*", "a\nb"},  {"(?!.*b).*", "a\rb"}, {"a(*ACCEPT)", "ab"}, {".", "\xc3\xa9"}};
    static const char *const hits[][2] = {{"a|ab", "ab"}, {"a.", "a\xff"}, {"a*", ""}, {"(?s).*", "a\nb"}};
    for (size_t i = 0; i < KM_COUNT(misses); i++) {
        KM_AUTO(km_free_drop) char *rule = km_format("{run: git, args: [{regex: '%s'}]}", misses[i][0]);
        denied(rule, GIT(misses[i][1]), "argument 1 must match");
    }
    for (size_t i = 0; i < KM_COUNT(hits); i++) {
        KM_AUTO(km_free_drop) char *rule = km_format("{run: git, args: [{regex: '%s'}]}", hits[i][0]);
        allowed(rule, GIT(hits[i][1]), "commands[0]");
    }
}

TEST(a_regex_that_passes_its_limits_denies) {
    KM_AUTO(km_free_drop) char *blanks = km_format("%*s", 100000, "");
    allowed("{run: git, args: [{regex: '.*'}]}", GIT(blanks), "commands[0]");
    denied("{run: git, args: [{regex: '( |xy)*'}]}", GIT(blanks), "limit of work");
    allowed("{run: git, args: [{regex: '(a+)+[bc]|a*'}]}", GIT("aaaa"), "commands[0]");
    denied("{run: git, args: [{regex: '(a+)+[bc]|a*'}]}", GIT("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"),
           "limit of work");
}

TEST(under_goes_by_the_launchers_word_but_takes_no_option) {
    km_exec_facts facts = GIT("a", "b", "--output=/x");
    facts.under = &(km_arguments_under){(char *)"tests", (size_t[]){2, 3}, 2};
    facts.under_count = 1;
    allowed("{run: git, args: [a, {under: tests}, '...']}", facts, "commands[0]");
    denied("{run: git, args: [{under: tests}, '...']}", facts, "argument 1 must be a path under 'tests'");
    denied("{run: git, args: [a, {under: src}, '...']}", facts, "argument 2 must be a path under 'src'");
    denied("{run: git, args: [a, b, {under: tests}]}", facts, "argument 3");
}

TEST(a_rule_with_args_needs_the_programs_own_name) {
    km_exec_facts facts = GIT("log");
    facts.program.called = (km_strings){0};
    allowed("git", facts, "commands[0]");
    allowed("{run: git, args: ['...']}", facts, "commands[0]");
    denied("{run: git, args: [log]}", facts, "called by its own name, git");
}

TEST(a_writable_file_matches_only_its_folder) {
    km_exec_facts facts = {.argv = WORDS("t", "-v"), .program = BUILT};
    facts.program.names = facts.program.called = WORDS("build/t");
    denied("build/t, build", facts, "such as {run: {under: /p/build}}");
    allowed("{run: {under: build}}", facts, "commands[0]");
    allowed("{run: {under: build}, args: -v}", facts, "commands[0]");
    denied("{run: {under: build}, args: -q}", facts, "must be '-q'");
}

TEST(only_a_fixed_script_brings_its_interpreter) {
    km_exec_facts facts = {.argv = WORDS("node", "-x", "/bin/npm", "test"),
                           .program = NAMED("node"),
                           .script = NAMED("npm"),
                           .script_at = 2,
                           .is_script_executed = true,
                           .is_script_fixed = true};
    allowed("{run: npm, args: [test]}", facts, "commands[0]");
    denied("{run: npm, args: [ci]}, node", facts, "argument 1 must be 'ci'");
    denied("node", facts, "add /bin/npm to 'commands'");
    facts.is_script_executed = false;
    allowed("npm", facts, "commands[0]");
    allowed("node", facts, "commands[0]");
    facts.is_script_fixed = false;
    denied("npm", facts, "its interpreter /bin/node must be allowed");
    facts.is_script_executed = true;
    facts.script = BUILT;
    denied("{run: {under: build}}", facts, "add /bin/node to 'commands'");
    denied("node", facts, "the sandbox can write it");
    allowed("node, {run: {under: build}}", facts, "commands[1]");
}

TEST(the_launcher_is_told_each_thing_once) {
    POLICY *policy =
        rig_policy(TASK("commands: [git, {run: git, args: [{under: a}, {under: a}]}, ~/bin/x, ./y, "
                        "{run: {under: b}, args: []}, {run: {under: ~/c}}, {run: {under: b}, args: x}]"));
    const km_command_scope *scope = &rig_task(policy)->commands;
    rig_expect_strings(&scope->names, "git /home/u/bin/x ./y");
    rig_expect_strings(&scope->folders, "b /home/u/c");
    rig_expect_strings(&scope->open_folders, "/home/u/c");
    rig_expect_strings(&scope->argument_folders, "a");
}

TEST(a_rule_that_could_be_misread_is_refused) {
    static const char *const cases[][2] = {
        {TASK("commands: [git push]"), "{run: git, args: [status]}"},
        {TASK("commands: [/bin/ls -l]"), "{run: git, args: [status]}"},
        {TASK("commands: ['*']"), "{run: {under: DIR}}"},
        {TASK("commands: [bin/]"), "{run: {under: DIR}}"},
        {TASK("commands: [{under: bin}]"), "{run: {under: DIR}}"},
        {TASK("commands: [{args: []}]"), "needs the key 'run'"},
        {TASK("commands: [{run: {}}]"), "needs the key 'under'"},
        {TASK("commands: [{run: [a, b]}]"), "not a list"},
        {TASK("commands: [{run: a, args: ['...', b]}]"), "must come last"},
        {TASK("commands: [{run: a, args: [[b]]}]"), "an argument is text"},
        {TASK("commands: [{run: a, args: [{}]}]"), "an argument is text"},
        {TASK("commands: [{run: a, args: [{regex: a, under: b}]}]"), "an argument is text"},
        {TASK("commands: [{run: a, args: [{regex: '('}]}]"), "not a regular expression: missing closing"},
        {TASK("commands: [{run: a, args: [{regex: '(*UTF)a'}]}]"), "not a regular expression"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_the_key_all_may_run_and_with_an_empty_list_none),
        cmocka_unit_test(a_refusal_or_a_lack_of_facts_beats_every_rule),
        cmocka_unit_test(arguments_match_one_by_one),
        cmocka_unit_test(a_regex_takes_the_whole_argument_as_bytes),
        cmocka_unit_test(a_regex_that_passes_its_limits_denies),
        cmocka_unit_test(under_goes_by_the_launchers_word_but_takes_no_option),
        cmocka_unit_test(a_rule_with_args_needs_the_programs_own_name),
        cmocka_unit_test(a_writable_file_matches_only_its_folder),
        cmocka_unit_test(only_a_fixed_script_brings_its_interpreter),
        cmocka_unit_test(the_launcher_is_told_each_thing_once),
        cmocka_unit_test(a_rule_that_could_be_misread_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

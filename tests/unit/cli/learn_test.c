/* Learning from records that are written here. In them ' stands for ". */
#include <stdlib.h>

#include "base/memory.h"
#include "cli/author/lesson.h"
#include "cli/author/witness.h"
#include "tests/unit/base/rig.h"

#define EMPTY "version: 1\n"
#define TASK EMPTY "tasks:\n  default:\n"
#define ALLOW "'decision':'allow','code':'allowed'"
#define RULED ALLOW ",'rule':'allow[0]'"
#define DENY(code) "'decision':'deny','code':'" code "'"
#define ESCALATE(id) "'decision':'escalate','code':'approval-needed','approval':'" id "'"
#define ANSWER(id, verdict) "'kind':'approval','approval':'" id "'," verdict
#define REQUEST(method, host, path, verdict)                                                                 \
    "'kind':'request','host':'" host "','port':443,'method':'" method "','path':'" path "'," verdict
#define GET(host, path, verdict) REQUEST("GET", host, path, verdict)
#define CONNECT(protocol, host, port, verdict)                                                               \
    "'kind':'connect','protocol':'" protocol "','host':'" host "','port':" #port "," verdict
#define EXEC(program, verdict) "'kind':'exec','program':'" program "'," verdict
#define START(controls) "'kind':'run','folder':'/no/project','controls':[" controls "]"
#define RULE(host, methods, paths)                                                                           \
    "      - {host: " host ", ports: [443], methods: [" methods "], paths: [\"" paths "\"]}\n"
#define LOG(...) ((const char *const[]){__VA_ARGS__, NULL})

static km_buffer left_out, were_denied;
static km_error err;

static void witness(km_evidence *evidence, const char *fields) {
    KM_AUTO(km_free_drop) char *line = km_format("{'v':1,'run':'r','task':'default',%s}", fields);
    for (char *quote = NULL; (quote = strchr(line, '\'')) != NULL;)
        *quote = '"';
    json_t *record = json_loads(line, JSON_DECODE_INT_AS_REAL, NULL);
    assert_non_null(record);
    assert_null(km_witness_read(evidence, record));
    json_decref(record);
}

static void keep_notes(const km_notes *notes, km_buffer *out) {
    km_buffer_drop(out);
    for (size_t i = 0; i < notes->lines.count; i++)
        km_buffer_format(out, "%s\n", notes->lines.items[i]);
}

/* NULL on failure. */
static char *learn(const char *policy, const char *const *log) {
    KM_AUTO(km_evidence_drop) km_evidence evidence = {0};
    for (; *log != NULL; log++)
        witness(&evidence, *log);
    km_evidence_sort(&evidence);
    KM_AUTO(km_learner_drop)
    km_learner learner = {.arguments = &(km_arguments){0}, .evidence = &evidence, .draft = {.name = "p"}};
    km_buffer_add_text(&learner.draft.text, policy);
    if (km_failed(km_learn(&learner, &err)))
        return NULL;
    keep_notes(&learner.left_out, &left_out);
    keep_notes(&learner.were_denied, &were_denied);
    return km_strdup(km_buffer_text(&learner.draft.text));
}

/* And that a second pass adds nothing. */
static void assert_learns(const char *policy, const char *const *log, const char *expected) {
    KM_AUTO(km_free_drop) char *again = learn(expected, log);
    KM_AUTO(km_free_drop) char *learned = learn(policy, log);
    assert_string_equal(learned != NULL ? learned : err.reason, expected);
    assert_string_equal(again != NULL ? again : err.reason, expected);
}

static void assert_left_out(const char *const *parts) {
    for (; *parts != NULL; parts++)
        if (strstr(km_buffer_text(&left_out), *parts) == NULL)
            fail_msg("\"%s\" is not in %s", *parts, km_buffer_text(&left_out));
}

TEST(requests_become_exact_rules_and_those_that_were_not_simply_allowed_are_marked) {
    assert_learns(
        EMPTY,
        LOG(REQUEST("POST", "b.test", "/x", DENY("host-not-allowed")), GET("b.test", "/jobs/2", ALLOW),
            REQUEST("HEAD", "B.test.", "/jobs/1", RULED), GET("a.test", "/", ESCALATE("1")),
            ANSWER("1", ALLOW), GET("b.test", "/jobs/2", DENY("upstream-tls")),
            CONNECT("tls", "c.test", 443, RULED ",'reason':'c.test is allowed, and is relayed unread'"),
            CONNECT("tcp", "c.test", 22, DENY("port-not-allowed")),
            CONNECT("tcp", "d.test", 443, DENY("host-not-allowed"))),
        TASK "    allow:\n      # Needed a person's approval:\n" RULE("a.test", "GET", "/")
            RULE("b.test", "GET, HEAD", "/jobs/*") "      # Was denied, as no rule allowed it:\n" RULE(
                "b.test", "POST",
                "/x") "      # Was denied, as no rule allowed it:\n"
                      "      - {host: c.test, ports: [22], protocol: tcp, subdomains: false}\n"
                      "      - {host: c.test, ports: [443], protocol: tls, subdomains: false}\n");
    assert_string_equal(km_buffer_text(&were_denied),
                        "task default: POST b.test:443/x\ntask default: tcp c.test:22\n");
    assert_string_equal(km_buffer_text(&left_out), "task default: d.test: no request was sent to it\n");
}

TEST(one_change_is_learned_as_it_was_and_marked) {
    assert_learns(
        EMPTY,
        LOG(REQUEST("DELETE", "a.test", "/users/12", ALLOW), GET("a.test", "/users/13", ALLOW),
            REQUEST("PUT", "a.test", "/jobs/1", ALLOW), REQUEST("PUT", "a.test", "/jobs/2", ALLOW)),
        TASK "    allow:\n" RULE("a.test", "GET", "/users/*") RULE(
            "a.test", "PUT",
            "/jobs/*") "      # If an id differs in the next run, write * for it.\n" RULE("a.test", "DELETE",
                                                                                          "/users/12"));
}

/* No two of its paths are siblings, or have an id. */
static char *learn_unlike_paths(size_t count) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    const char **log = km_arena_alloc(&arena, count + 2, sizeof *log);
    log[0] = GET("b.test", "/", ALLOW);
    for (size_t i = 1; i <= count; i++)
        log[i] = km_arena_format(&arena, GET("a.test", "/x%zu/y%zu", ALLOW), i, i);
    return learn(EMPTY, log);
}

TEST(a_host_with_too_many_patterns_is_left_out_and_the_others_are_not) {
    KM_AUTO(km_free_drop) char *most = learn_unlike_paths(4096);
    assert_non_null(strstr(most, "\"/x4096/y4096\""));
    assert_string_equal(km_buffer_text(&left_out), "");
    KM_AUTO(km_free_drop) char *too_many = learn_unlike_paths(4097);
    assert_string_equal(too_many, TASK "    allow:\n" RULE("b.test", "GET", "/"));
    assert_string_equal(km_buffer_text(&left_out),
                        "task default: port 443 of a.test: its paths are over the limit of 4096 patterns\n");
}

TEST(metadata_and_private_addresses_are_never_proposed_whatever_the_log_says) {
    assert_learns(
        EMPTY,
        LOG(GET("169.254.169.254", "/", ALLOW ",'secrets':['KEY']"),
            GET("0xa9fea9fe", "/a", DENY("host-not-allowed")), GET("::ffff:169.254.169.254", "/", ALLOW),
            GET("x.metadata.google.internal", "/", ALLOW),
            CONNECT("tcp", "fd00:ec2::254", 81, DENY("host-not-allowed")), GET("alias.test", "/a", ALLOW),
            GET("alias.test", "/b", DENY("metadata")), GET("10.0.0.1", "/", RULED),
            GET("inner.test", "/", ALLOW), GET("inner.test", "/b", DENY("private-address"))),
        TASK "    allow: []\n");
    assert_left_out(LOG("GET 169.254.169.254:443/a: 169.254.169.254 leads to a cloud metadata service",
                        "alias.test:443/a: its host was refused (metadata)",
                        "10.0.0.1:443/: it is a private address",
                        "inner.test:443/: its host was refused (private-address)"));
}

TEST(a_refusal_outweighs_any_allow_and_no_star_covers_it) {
    assert_learns(
        EMPTY,
        LOG(GET("a.test", "/n/1", ALLOW), GET("a.test", "/n/2", ALLOW),
            "'kind':'judge','host':'a.test','port':443,'method':'GET','path':'/n/2'," DENY("judge-denied"),
            GET("a.test", "/rule", DENY("denied-by-rule")), GET("a.test", "/rule", DENY("host-not-allowed")),
            GET("a.test", "/person", ESCALATE("1")), ANSWER("1", DENY("approval-denied")),
            GET("a.test", "/late", ESCALATE("2")), ANSWER("2", DENY("approval-timeout")),
            GET("a.test", "/new", DENY("a-later-versions-code")), GET("a.test", "/long[cut]", ALLOW),
            REQUEST("GET], x: [", "a.test", "/", ALLOW), GET("b.test", "/", ALLOW),
            CONNECT("https", "b.test", 443, DENY("denied-by-rule"))),
        TASK "    allow:\n" RULE("a.test", "GET", "/n/1"));
    assert_left_out(LOG("/n/2: it was refused (judge-denied)", "/rule: it was refused (denied-by-rule)",
                        "/person: it was refused (approval-denied)",
                        "/late: it was never let through (approval-timeout)", "only the start of its path",
                        "no rule can name its method", "b.test:443/: its host was refused"));
}

TEST(a_key_gets_only_the_hosts_that_it_was_swapped_for) {
    const char *const *log = LOG(GET("a.test", "/", RULED ",'secrets':['KEY']"),
                                 GET("thief.test", "/", DENY("host-not-allowed") ",'secrets':['KEY']"),
                                 "'kind':'alert','signal':'tripwire','host':'thief.test'");
    assert_learns(EMPTY "secrets:\n", log,
                  EMPTY "secrets:\n  # Read from $KEY. A log doesn't show a key's source or other settings.\n"
                        "  KEY: {hosts: [a.test]}\ntasks:\n  default:\n    allow:\n" RULE(
                            "a.test", "GET", "/") "    secrets: [KEY]\n");
    assert_left_out(LOG("thief.test:443/: the sandbox tried to send a key"));
    static const char *const others[] = {
        TASK "    allow: [a.test]\nsecrets: {KEY: {hosts: [b.test]}}\n",
        TASK "    allow: [a.test]\nsecrets: {OTHER: {from: 'env:KEY', hosts: [b.test]}}\n"};
    for (size_t i = 0; i < KM_COUNT(others); i++) {
        assert_learns(others[i], log, others[i]);
        assert_left_out(LOG("the key KEY for a.test:443: "));
    }
}

TEST(a_policy_gets_only_what_it_lacks_and_keeps_its_limits) {
#define LIMITS                                                                                               \
    TASK "    deny: [no.test]  # mine\n    escalate: [ask.test]\n    caps: {wall: 1s}\n    allow:\n      - " \
         "ok.test\n"                                                                                         \
         "      - {host: llm.test, paths: [/v1], json: {refuse: [{at: /x}]}}\n      - db.test:5432\n"
    assert_learns(LIMITS,
                  LOG(START("'seccomp'"), GET("ok.test", "/", ALLOW), GET("no.test", "/", ALLOW),
                      GET("ask.test", "/", ALLOW), GET("llm.test", "/v2", ALLOW), GET("new.test", "/", ALLOW),
                      EXEC("/no/tool", ALLOW), CONNECT("tcp", "db.test", 5432, DENY("protocol-not-allowed")),
                      "'kind':'cap','cap':'wall','action':'kill'",
                      "'kind':'exit','ms':1000,'requests':1,'sent':0"),
                  LIMITS RULE("new.test", "GET", "/"));
    assert_left_out(LOG("no.test is denied for task default by rule deny[0]",
                        "llm.test:443/v2: the policy has a git, json",
                        "relays port 5432 unread, and overlaps allow[2]", "reached its cap on wall"));
}

TEST(no_rule_leads_past_a_git_or_registry_rule) {
    static const char policy[] = TASK
        "    allow: [{host: git.test, git: {}}, {host: index.test, registry: {type: pypi, min_age: 2d}}]\n";
    assert_learns(policy,
                  LOG(REQUEST("PUT", "git.test", "/api/refs", ALLOW), GET("index.test", "/other", ALLOW),
                      GET("files.test", "/a-1.0.whl", ALLOW), GET("files.test", "/blob", RULED)),
                  policy);
    assert_left_out(
        LOG("/api/refs: the policy has a git", "/a-1.0.whl: it may be a package", "/blob: it may be"));
}

TEST(a_presets_requests_are_learned_as_the_preset) {
    assert_learns(EMPTY,
                  LOG(REQUEST("POST", "api.anthropic.com", "/v1/messages",
                              ALLOW ",'rule':'preset.anthropic.allow[0]','secrets':['ANTHROPIC_API_KEY']")),
                  TASK "    allow: []\n    use: [anthropic]\n");
    assert_string_equal(km_buffer_text(&left_out), "");
#define LOOKUP "'kind':'dns','host':'api.anthropic.com'," ALLOW ",'rule':'preset.anthropic.allow[0]'"
    assert_learns(EMPTY, LOG(LOOKUP), TASK "    allow: []\n");
    assert_learns(EMPTY,
                  LOG(LOOKUP, REQUEST("POST", "api.anthropic.com", "/v1/files", DENY("request-not-allowed"))),
                  TASK "    allow: []\n    use: [anthropic]\n");
}

TEST(each_task_and_tool_gets_its_own_rules) {
    const char *const *log =
        LOG(GET("a.test", "/", ALLOW ",'tool':'x'"), GET("b.test", "/", ALLOW), START("") ",'tool':'w'",
            "'task':'(serve)'," GET("c.test", "/", ALLOW), START("") ",'task':'no'");
    assert_learns(EMPTY, log,
                  TASK "    tools:\n      w:\n        allow: []\n      x:\n        allow:\n    " RULE(
                      "a.test", "GET", "/") "  \"no\":\n    allow: []\n");
    assert_left_out(LOG("task default: the task has tools"));
#define SHARED                                                                                               \
    EMPTY "tasks:\n  'no': {template: true}\n  default:\n    tools: {w: {}, x: {}}\n    allow:\n      - "    \
          "z.test\n"
    assert_learns(SHARED, log, SHARED RULE("a.test", "GET", "/"));
    assert_left_out(LOG("task no: it is a template"));
}

TEST(commands_are_named_as_the_gate_matches_them) {
    assert_learns(EMPTY,
                  LOG(START("'seccomp'"), EXEC("/no/bin/cc1", ALLOW), EXEC("/no/project/out/a/b", ALLOW),
                      EXEC("/no/project/out/c", ALLOW),
                      EXEC("/no/project/target/debug/x-0123abcd/run", ALLOW),
                      EXEC("/tmp/go-build1/a", ALLOW ",'writable':true"),
                      EXEC("/no/env", ALLOW
                           ",'pid':7,'script':'/no/npm','script_fixed':true,'argv':['env','node','npm']"),
                      EXEC("/no/node", ALLOW ",'pid':7"),
                      EXEC("/no/perl", ALLOW ",'script':'/no/project/~x/s','script_writable':true"),
                      EXEC("/no/rm", ESCALATE("1")), ANSWER("1", DENY("approval-denied")),
                      EXEC("/no/ld.so.2", ALLOW), EXEC("/memfd:x (deleted)", ALLOW), EXEC("/no/*", ALLOW),
                      EXEC("/no/a\\n#:b", DENY("command-not-allowed"))),
                  TASK "    allow: []\n    commands:\n      # Was denied, as no rule allowed it:\n      - "
                       "\"/no/a\\u000a#:b\"\n"
                       "      - /no/bin/cc1\n      - /no/npm\n      - /no/perl\n      - {run: {under: "
                       "\"./~x\"}}\n      - {run: {under: out}}\n"
                       "      - {run: {under: target/debug}}\n      - {run: {under: /tmp}}\n");
    assert_left_out(LOG("/no/rm: it was refused", "/no/ld.so.2: no rule can name it", "(deleted): no rule",
                        "\"/no/*\": "));
#define LIMITED TASK "    commands: [{run: /no/git, args: [status]}, {run: /no/rm, escalate: true}"
    assert_learns(
        LIMITED "]\n",
        LOG(EXEC("/no/git", DENY("command-not-allowed")), EXEC("/no/rm", ALLOW), EXEC("/no/ls", ALLOW)),
        LIMITED ", /no/ls]\n");
    assert_left_out(LOG("/no/git: the policy limits its arguments"));
}

TEST(only_caps_that_the_runs_could_enforce_are_proposed) {
#define END                                                                                                  \
    "'kind':'exit','ms':600000,'cpu_ms':1,'memory_peak':1e9,'processes_peak':3,'requests':100,'sent':0"
    static const char *const cases[][2] = {
        {START("'seccomp','default:memory=6G','default:processes=99'"), TASK
         "    allow: []\n    commands:\n      - /no/a\n"
         "    caps: {wall: 1h, cpu_time: 15m, memory: 4G, processes: 256, requests: 500, upload: 16M}\n"},
        {START("'gvisor','default:processes=99'"),
         TASK "    allow: []\n    isolation: gvisor\n    caps: {wall: 1h, cpu_time: 15m, requests: 500, "
              "upload: 16M}\n"},
        {START("'network-redirect'"), TASK "    allow: []\n    caps: {requests: 500, upload: 16M}\n"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_learns(EMPTY, LOG(cases[i][0], EXEC("/no/a", ALLOW), END), cases[i][1]);
}

TEST(endless_variety_is_refused_before_it_fills_the_memory) {
    KM_AUTO(km_evidence_drop) km_evidence evidence = {0};
    km_history *history = km_evidence_history(&evidence, "default", "");
    size_t count = 0;
    for (; count < 200 && !km_failed(km_evidence_check_room(&evidence, &err)); count++) {
        KM_AUTO(km_free_drop) char *path = km_format("/%*zu", 1 << 19, count);
        km_evidence_sighting(&evidence, history, (km_sighting){KM_SIGHTING_REQUEST, .path = path});
    }
    assert_in_range(count, 100, 128);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_become_exact_rules_and_those_that_were_not_simply_allowed_are_marked),
        cmocka_unit_test(one_change_is_learned_as_it_was_and_marked),
        cmocka_unit_test(a_host_with_too_many_patterns_is_left_out_and_the_others_are_not),
        cmocka_unit_test(metadata_and_private_addresses_are_never_proposed_whatever_the_log_says),
        cmocka_unit_test(a_refusal_outweighs_any_allow_and_no_star_covers_it),
        cmocka_unit_test(a_key_gets_only_the_hosts_that_it_was_swapped_for),
        cmocka_unit_test(a_policy_gets_only_what_it_lacks_and_keeps_its_limits),
        cmocka_unit_test(no_rule_leads_past_a_git_or_registry_rule),
        cmocka_unit_test(a_presets_requests_are_learned_as_the_preset),
        cmocka_unit_test(each_task_and_tool_gets_its_own_rules),
        cmocka_unit_test(commands_are_named_as_the_gate_matches_them),
        cmocka_unit_test(only_caps_that_the_runs_could_enforce_are_proposed),
        cmocka_unit_test(endless_variety_is_refused_before_it_fills_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

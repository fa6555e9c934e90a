#include "rules/git/rule.h"
#include "tests/unit/rules/rig.h"

#define NO_ID "0000000000000000000000000000000000000000"
#define AN_ID "0123456789abcdef0123456789ABCDEF01234567"
#define LONG(id) id "000000000000000000000000"
#define CREATE(ref) NO_ID " " AN_ID " " ref
#define LIST KM_AUTO(km_push_list_drop) km_push_list
#define GIT_RULE(git) TASK("allow: [{host: a.test, git: " git "}]")

/* In `script` each | ends a packet, an empty one is a flush, and @ is a NUL. What is left is sent as it is.
 */
static void frame(const char *script, km_buffer *out) {
    km_slice rest = km_slice_of(script);
    while (km_slice_has(rest, '|')) {
        km_slice line = km_slice_cut(&rest, '|');
        km_buffer_format(out, "%04zx", line.len > 0 ? line.len + 4 : 0);
        for (size_t i = 0; i < line.len; i++)
            km_buffer_add_byte(out, (char)(line.ptr[i] == '@' ? '\0' : line.ptr[i]));
    }
    km_buffer_add(out, rest);
}

static km_push_list list_of(const char *script, size_t piece) {
    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    frame(script, &body);
    km_push_list list = {0};
    for (km_slice rest = km_buffer_slice(&body); rest.len > 0; rest = km_slice_skip(rest, piece))
        km_push_list_read(&list, km_slice_take(rest, piece));
    km_push_list_end(&list);
    return list;
}

TEST(a_list_reads_the_same_in_pieces_of_any_size) {
    static const char *const cases[][2] = {
        {"|", ""},
        {CREATE("refs/a") "||", "refs/a"},
        {CREATE("refs/a") "@ report-status\n|" CREATE("refs/b/\xc3\xa9") "\n||PACK0000",
         "refs/a refs/b/\xc3\xa9"},
        {"shallow " AN_ID "\n|" CREATE("refs/a") "@ atomic|shallow " AN_ID "||PACK", "refs/a"},
        {LONG(NO_ID) " " LONG(AN_ID) " refs/a@ object-format=sha256||PACK", "refs/a"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        for (size_t piece = 1; piece < 300; piece++) {
            LIST list = list_of(cases[i][0], piece);
            assert_null(list.flaw);
            assert_null(list.deleted);
            rig_expect_strings(&list.refs, cases[i][1]);
        }
}

TEST(what_a_server_might_read_otherwise_is_a_flaw) {
    static const char *const cases[][2] = {
        {"", "cut short"},
        {CREATE("refs/a") "|", "cut short"},
        {CREATE("refs/a") "||PAC", "cut short"},
        {"0001", "not in git's packets"},
        {"0004", "not in git's packets"},
        {"fff1", "not in git's packets"},
        {"+05a", "not in git's packets"},
        {"|PACK", "not a pack"},
        {"|" CREATE("refs/a") "||PACK", "not a pack"},
        {CREATE("refs/a") "||an option||PACK", "not a pack"},
        {CREATE("refs/a") "@ push-options||an option||PACK", "push options"},
        {"push-cert@ report-status|certificate version 0.1\n|", "signed"},
        {CREATE("refs/a") "|push-cert\n|", "signed"},
        {CREATE("refs/a") "|" CREATE("refs/b") "@ push-options||", "whose name"},
        {CREATE("refs/a") "@ x\n" CREATE("refs/b") "||", "not text"},
        {CREATE("refs/a") "\n\n||", "whose name"},
        {CREATE("refs/a refs/b") "||", "whose name"},
        {CREATE("HEAD") "||", "whose name"},
        {NO_ID " " LONG(AN_ID) " refs/a||", "no update"},
        {NO_ID "  " AN_ID " refs/a||", "no update"},
        {"0 1 refs/a||", "no update"},
        {"shallow " AN_ID " x||", "no update"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        LIST list = list_of(cases[i][0], 7);
        if (list.flaw == NULL || strstr(list.flaw, cases[i][1]) == NULL)
            fail_msg("case %zu: %s", i, list.flaw != NULL ? list.flaw : "no flaw");
    }
}

TEST(a_ref_has_a_name_that_git_allows) {
    static const char *const odd[] = {"refs/",     "refs/a/",       "refs//a",  "refs/a/../b",
                                      "refs/a..b", "refs/a/./b",    "refs/.a",  "refs/a.",
                                      "refs/a\\b", "refs/a@{1",     "refs/a\t", "refs/a\x7f",
                                      "refs/a:b",  "refs/a.lock/b", "refs/a^",  "/refs/a"};
    for (size_t i = 0; i < KM_COUNT(odd); i++)
        if (km_is_ref_name(km_slice_of(odd[i])))
            fail_msg("%s", odd[i]);
    assert_true(km_is_ref_name(KM_SLICE("refs/heads/a.b/#1@x+y%2f")));
}

static km_verdict push(const km_policy *policy, const char *script) {
    km_host host = rig_host("a.test");
    km_request_facts request = {
        .host = &host, .port = 443, .method = KM_SLICE("POST"), .path = KM_SLICE("/r/git-receive-pack")};
    LIST list = list_of(script, 64);
    km_verdict verdict;
    km_decide_request(rig_task(policy), &request, &verdict);
    km_git_decide_push(rig_task(policy), &request, &list, &verdict);
    return verdict;
}

TEST(each_ref_must_be_allowed_by_every_rule_and_none_deleted) {
    POLICY *policy =
        rig_policy(TASK("allow: [a.test, {host: a.test, git: {push: [refs/heads/**, refs/tags/v*]}}, "
                        "{host: a.test, paths: /r/**, git: {push: [refs/heads/a/*, refs/tags/**]}}, "
                        "{host: a.test, paths: /other/**, git: {}}]"));
    static const char *const cases[][2] = {
        {"|", NULL},
        {CREATE("refs/heads/a/b") "|" CREATE("refs/tags/v1") "||", NULL},
        {CREATE("refs/heads/a/b") "|" CREATE("refs/heads/main") "||", "allow[2]"},
        {CREATE("refs/heads/a/b/c") "||", "allow[2]"},
        {CREATE("refs/heads/a") "||", "allow[2]"},
        {CREATE("refs/heads/A/b") "||", "allow[2]"},
        {CREATE("refs/heads/a%2fb") "||", "allow[2]"},
        {CREATE("refs/tags/x") "||", "allow[1]"},
        {AN_ID " " NO_ID " refs/heads/a/b||", "allow[1]"},
        {LONG(AN_ID) " " LONG(NO_ID) " refs/heads/a/b||", "allow[1]"},
        {CREATE("refs/heads/a/b") "|", "allow[1]"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_verdict verdict = push(policy, cases[i][0]);
        assert_int_equal(verdict.decision, cases[i][1] != NULL ? KM_DENY : KM_ALLOW);
        assert_string_equal(verdict.rule, cases[i][1] != NULL ? cases[i][1] : "allow[0]");
    }
}

TEST(a_git_rule_allows_only_the_endpoints_of_git) {
    POLICY *policy = rig_policy(GIT_RULE("{}"));
    EXPECT(policy, {"GET https://a.test/r.git/info/refs?service=git-upload-pack", "allowed allow[0]"},
           {"POST https://a.test/r.git/git-upload-pack", "allowed allow[0]"},
           {"POST https://a.test/r.git/git-receive-pack", "request-not-allowed allow[0]"},
           {"GET https://sub.a.test/r.git/info/refs", "host-not-allowed"},
           {"GET https://a.test/r.git/HEAD", "request-not-allowed"},
           {"POST https://a.test/r.git/info/refs", "request-not-allowed"},
           {"POST https://a.test/r.git/info/lfs/objects/batch", "request-not-allowed"},
           {"POST https://a.test/api;/git-upload-pack", "request-not-allowed"},
           {"POST https://a.test/api%253f/git-upload-pack", "request-not-allowed"},
           {"POST https://a.test/api/x%2fgit-upload-pack", "request-not-allowed"},
           {"POST https://a.test/a/../git-upload-pack", "request-not-allowed"});
}

TEST(no_other_rule_allows_a_push_to_a_host_that_has_a_git_rule) {
    POLICY *policy = rig_policy(TASK("otherwise: escalate, allow: [a.test, 'a.test:8443', "
                                     "{host: a.test, paths: /r.git/**, git: {push: refs/**}}]"));
    EXPECT(policy, {"POST https://a.test/r.git/git-receive-pack", "allowed allow[0]"},
           {"POST https://a.test/r/git-receive-pack", "request-not-allowed"},
           {"POST https://a.test/r.git/GIT-receive-pack", "request-not-allowed"},
           {"POST https://a.test/r.git/git-receive-%2570ack", "request-not-allowed"},
           {"POST https://a.test/r.git/git-receive-pack.json", "request-not-allowed"},
           {"POST https://a.test/r.git/git-receive-pack;/git-upload-pack", "request-not-allowed"},
           {"POST https://a.test/r.git/x/../git-receive-pack", "request-not-allowed"},
           {"PUT https://a.test/r.git/git-receive-pack", "request-not-allowed"},
           {"POST https://a.test/r/git-upload-pack", "allowed allow[0]"},
           {"POST https://a.test:8443/r/git-receive-pack", "allowed allow[1]"});
}

TEST(a_refusal_is_a_report_in_the_form_that_was_asked_for) {
    static const char *const cases[][2] = {
        {CREATE("refs/a") "@report-status||", "000eunpack ok\n0011ng refs/a no\n0000"},
        {CREATE("refs/a") "@side-band-64k||", "0028\001000eunpack ok\n0011ng refs/a no\n00000000"},
        {"push-cert@report-status|", "000eunpack no\n0000"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        LIST list = list_of(cases[i][0], 64);
        KM_AUTO(km_buffer_drop) km_buffer reply = {0};
        km_push_write_refusal(&list, KM_SLICE("no"), &reply);
        assert_slice(km_buffer_slice(&reply), cases[i][1]);
    }
}

TEST(the_report_on_the_longest_list_is_no_longer_and_fits_in_packets) {
    KM_AUTO(km_buffer_drop) km_buffer script = {0};
    km_buffer_add_text(&script, CREATE("refs/a") "@side-band-64k|");
    for (unsigned i = 0; i < 2600; i++)
        km_buffer_format(&script, CREATE("refs/%u") "|", i);
    km_buffer_add_byte(&script, '|');
    LIST list = list_of(km_buffer_text(&script), 5000);
    assert_null(list.flaw);
    KM_AUTO(km_buffer_drop) km_buffer reply = {0};
    km_push_write_refusal(&list, km_slice_take(km_slice_of(strchr(script.data, '|')), 500), &reply);
    assert_in_range(km_buffer_len(&reply), 2 * KM_PACKET_MAX, list.bytes);
    assert_memory_equal(reply.data, "fff0\1", 5);
    assert_memory_equal(reply.data + KM_PACKET_MAX, "fff0\1", 5);
}

TEST(a_git_rule_that_could_not_work_is_an_error) {
    static const char *const cases[][2] = {
        {GIT_RULE("true"), "'git' is {} to allow fetches"},
        {GIT_RULE("{pull: true}"), "unknown key 'pull'"},
        {GIT_RULE("{push: [main]}"), "such as refs/heads/main"},
        {GIT_RULE("{push: true}"), "such as refs/heads/main"},
        {GIT_RULE("{push: [refs/heads/]}"), "matches no name"},
        {GIT_RULE("{push: ['refs/heads/v?']}"), "the wildcards are * and **"},
        {GIT_RULE("{}, protocol: tls"), "relays bytes unread"},
        {TASK("deny: [{host: a.test, git: {}}]"), "a deny rule refuses all"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_reads_the_same_in_pieces_of_any_size),
        cmocka_unit_test(what_a_server_might_read_otherwise_is_a_flaw),
        cmocka_unit_test(a_ref_has_a_name_that_git_allows),
        cmocka_unit_test(each_ref_must_be_allowed_by_every_rule_and_none_deleted),
        cmocka_unit_test(a_git_rule_allows_only_the_endpoints_of_git),
        cmocka_unit_test(no_other_rule_allows_a_push_to_a_host_that_has_a_git_rule),
        cmocka_unit_test(a_refusal_is_a_report_in_the_form_that_was_asked_for),
        cmocka_unit_test(the_report_on_the_longest_list_is_no_longer_and_fits_in_packets),
        cmocka_unit_test(a_git_rule_that_could_not_work_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

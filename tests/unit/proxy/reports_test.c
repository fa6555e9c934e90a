#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/unit/proxy/launcher.h"

/* Messages are written with ' for ". */
#define LS "'op':'exec','pid':7,'argv':['ls'],'program':{'path':'/bin/ls','names':['ls'],'called':['ls']}"
#define CURL "'op':'exec','pid':8,'argv':['curl'],'program':{'path':'/bin/curl'}"
#define MOUNT "'op':'syscall','pid':7,'program':'/bin/x','name':'mount'"

static const km_slice policy_text =
    KM_SLICE_INIT("version: 1\n"
                  "tasks:\n"
                  "  default:\n"
                  "    commands: [ls]\n"
                  "    monitor:\n"
                  "      denied_commands: {over: 1, within: 1h, action: kill}\n"
                  "      denied_syscalls: {over: 1, action: freeze}\n");

static char *line_of(const char *members) {
    char *line = km_format("{'v':1,'id':1,%s}\n", members);
    for (char *quote = strchr(line, '\''); quote != NULL; quote = strchr(quote, '\''))
        *quote = '"';
    return line;
}

static void send_report(const launcher *from, const char *members) {
    KM_AUTO(km_free_drop) char *line = line_of(members);
    launcher_say(from, km_slice_of(line));
}

static void report(launcher *from, const char *members, const char *failure) {
    send_report(from, members);
    launcher_expect_reply(from, 1, failure);
}

static void expect_next(launcher *from, const char *member, const char *value) {
    KM_AUTO(km_json_drop) json_t *message = launcher_hear(from);
    assert_true(json_is_string(json_object_get(message, member)));
    assert_string_equal(json_string_value(json_object_get(message, member)), value);
}

static void start(launcher *out, const keeper_rig *rig) {
    keeper_rig own = *rig;
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_error err;
    if (km_failed(km_policy_parse(&(km_policy_file){policy_text, "p", "/p", NULL}, NULL, &policy, &err)))
        fail_msg("%s", err.reason);
    own.policy = policy;
    launcher_open(out, &own);
    report(out, "'op':'open','task':'default'", NULL);
    report(out, LS, "exec is out of turn");
    KM_AUTO(km_fds_drop) km_fds sockets = {.items = {socket(AF_INET, SOCK_DGRAM, 0)}, .count = 1};
    KM_AUTO(km_free_drop)
    char *line =
        line_of("'op':'start','argv':['ls'],'user':'u','machine':'m','folder':'/','sockets':['dns']");
    assert_int_equal(km_socket_send(out->socket, km_slice_of(line), &sockets), strlen(line));
    launcher_expect_reply(out, 1, NULL);
}

static size_t count_in_log(const keeper_rig *rig, const char *text) {
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    km_error err;
    assert_false(km_failed(km_file_read(rig->log_path, "the log", KM_MIB(1), &log, &err)));
    size_t count = 0;
    for (const char *at = km_buffer_text(&log); (at = strstr(at, text)) != NULL; at++)
        count++;
    return count;
}

static void many_execs_are_each_on_record_before_their_reply(void **state) {
    KM_AUTO(launcher_close) launcher from;
    start(&from, *state);
    KM_AUTO(km_free_drop) char *line = line_of(LS);
    KM_AUTO(km_buffer_drop) km_buffer burst = {0};
    for (size_t i = 0; i < 400; i++)
        km_buffer_add_text(&burst, line);
    launcher_say(&from, km_buffer_slice(&burst));
    for (size_t answered = 1; answered <= 400; answered++) {
        expect_next(&from, "decision", "allow");
        assert_in_range(count_in_log(*state, "\"kind\":\"exec\""), answered, 400);
    }
}

static void an_exec_that_cannot_be_recorded_is_not_allowed(void **state) {
    KM_AUTO(launcher_close) launcher from;
    start(&from, *state);
    KM_AUTO(km_fd_drop) int unwritable = open("/dev/null", O_RDONLY | O_CLOEXEC);
    assert_true(dup2(unwritable, from.fleet->log_fd) >= 0);
    send_report(&from, LS);
    expect_next(&from, "event", "notice");
    expect_next(&from, "code", "audit-unavailable");
}

static void an_owner_gets_a_reply_only_if_it_fails(void **state) {
    KM_AUTO(launcher_close) launcher from;
    start(&from, *state);
    send_report(&from, "'op':'owner','conn':99,'pid':7");
    send_report(&from, LS);
    expect_next(&from, "decision", "allow");
    report(&from, "'op':'owner'", "owner lacks a member");
}

static void a_malformed_report_is_refused_and_leaves_no_record(void **state) {
    static const char *const malformed[] = {"'op':'exec','argv':[1]",
                                            LS ",'script':{'path':'/s','at':1}",
                                            LS ",'script':{'at':0}",
                                            LS ",'under':{'t':[1]}",
                                            LS ",'under':{'t':[0,0]}",
                                            LS ",'under':[]",
                                            LS ",'refusal':1",
                                            "'op':'syscall'",
                                            "'op':'failure','status':-1",
                                            "'op':'cap','cap':'memory'",
                                            "'op':'alert','signal':'files'",
                                            "'op':'thaw'",
                                            "'op':'obeyed'",
                                            "'op':'owner'"};
    KM_AUTO(launcher_close) launcher from;
    start(&from, *state);
    for (size_t i = 0; i < KM_COUNT(malformed); i++)
        report(&from, malformed[i], "lacks a member");
    assert_int_equal(count_in_log(*state, "\n"), 1);
}

static void a_kill_comes_before_the_reply_and_outweighs_the_commands_own_end(void **state) {
    KM_AUTO(launcher_close) launcher from;
    start(&from, *state);
    send_report(&from, CURL);
    expect_next(&from, "decision", "deny");
    send_report(&from, CURL);
    expect_next(&from, "cause", "monitor");
    assert_int_equal(count_in_log(*state, "\"action\":\"kill\""), 1);
    expect_next(&from, "decision", "deny");
    report(&from, LS, "has been ended");
    report(&from, "'op':'finish','status':0,'cause':'exit','usage':{'cpu_ms':12}", NULL);
    assert_int_equal(count_in_log(*state, "\"status\":137,\"cause\":\"monitor\""), 1);
    assert_int_equal(count_in_log(*state, "\"cpu_ms\":12"), 1);
}

static void a_freeze_comes_before_the_reply_and_counts_afresh_after_a_thaw(void **state) {
    KM_AUTO(launcher_close) launcher from;
    start(&from, *state);
    for (int round = 0; round < 2; round++) {
        report(&from, MOUNT, NULL);
        report(&from, MOUNT ",'probe':true", NULL);
        send_report(&from, MOUNT);
        expect_next(&from, "event", "freeze");
        launcher_expect_reply(&from, 1, NULL);
        report(&from, MOUNT, NULL);
        send_report(&from, "'op':'thaw','by':5");
        expect_next(&from, "event", "thaw");
        launcher_expect_reply(&from, 1, NULL);
        report(&from, "'op':'thaw','by':5", "not frozen");
    }
    assert_int_equal(count_in_log(*state, "\"kind\":\"thaw\",\"by\":5"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_KEEPER(many_execs_are_each_on_record_before_their_reply),
        WITH_KEEPER(an_exec_that_cannot_be_recorded_is_not_allowed),
        WITH_KEEPER(an_owner_gets_a_reply_only_if_it_fails),
        WITH_KEEPER(a_malformed_report_is_refused_and_leaves_no_record),
        WITH_KEEPER(a_kill_comes_before_the_reply_and_outweighs_the_commands_own_end),
        WITH_KEEPER(a_freeze_comes_before_the_reply_and_counts_afresh_after_a_thaw),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/control/message.h"
#include "base/file.h"
#include "proxy/session.h"
#include "tests/unit/proxy/rig.h"
#include "tests/unit/proxy/split.h"

#define OPEN "{\"v\":1,\"id\":1,\"op\":\"open\",\"task\":\"default\"}\n"
#define START "{\"v\":1,\"id\":2,\"op\":\"start\"}\n"
#define FINISH "{\"v\":1,\"id\":3,\"op\":\"finish\",\"status\":0,\"cause\":\"exit\"}\n"

/* A session on a worker whose loop the test turns. */
typedef struct {
    km_proxy_config config;
    km_worker *worker;
    int socket;
    km_inbox inbox;
} launcher;

static void launcher_open(launcher *out, const keeper_rig *rig) {
    int ends[2];
    km_error err;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    *out = (launcher){.config.policy = rig->policy, .socket = ends[0]};
    if (km_failed(km_worker_new(&out->config, rig->socket, 1024, &out->worker, &err)) ||
        km_failed(km_session_begin(out->worker, ends[1], &err)))
        fail_msg("%s", err.reason);
}

static void launcher_close(launcher *from) {
    km_fd_drop(&from->socket);
    km_inbox_drop(&from->inbox);
    km_loop_run(&from->worker->loop);
    assert_true(km_worker_free(from->worker));
}

static void say(const launcher *from, km_slice bytes) {
    assert_int_equal(km_socket_send(from->socket, bytes, NULL), bytes.len);
    uv_run(&from->worker->loop.uv, UV_RUN_ONCE);
}

/* `message` is part of the failure's, or NULL for a success. */
static void expect_reply(launcher *from, json_int_t id, const char *message) {
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    km_error err;
    for (int turns = 0; reply == NULL; turns++) {
        assert_true(turns < 100);
        assert_false(km_failed(km_inbox_fill(&from->inbox, from->socket, &err)));
        assert_null(strstr(km_buffer_text(&from->inbox.bytes), RIG_KEY));
        assert_false(km_failed(km_inbox_take(&from->inbox, &reply, &err)));
        if (reply == NULL)
            uv_run(&from->worker->loop.uv, UV_RUN_ONCE);
    }
    const char *got = json_string_value(json_object_get(reply, "message"));
    if (message == NULL ? got != NULL : got == NULL || strstr(got, message) == NULL)
        fail_msg("request %d got: %s", (int)id, got != NULL ? got : "no failure");
    assert_int_equal(json_integer_value(json_object_get(reply, "id")), id);
    assert_int_equal(json_is_true(json_object_get(reply, "ok")), message == NULL);
}

static void request(launcher *from, const char *line, json_int_t id, const char *message) {
    say(from, km_slice_of(line));
    expect_reply(from, id, message);
}

static void another_version_or_op_is_refused_and_changes_nothing(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    request(&from, "{\"v\":2,\"id\":7,\"op\":\"open\",\"task\":\"default\"}\n", 7, "speaks version 1");
    request(&from, "{\"id\":8,\"op\":\"open\",\"task\":\"default\"}\n", 8, "speaks version 1");
    request(&from, "{\"v\":1,\"id\":9,\"op\":\"reveal\"}\n", 9, "no such op");
    request(&from, "{\"v\":1,\"id\":10,\"op\":\"open\"}\n", 10, "names no task");
    request(&from, OPEN, 1, NULL);
}

static void requests_out_of_order_are_refused(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    request(&from, START, 2, "start is out of turn");
    request(&from, FINISH, 3, "finish is out of turn");
    request(&from, OPEN, 1, NULL);
    request(&from, OPEN, 1, "open is out of turn");
    request(&from, START, 2, "a descriptor for each");
    request(&from, FINISH, 3, NULL);
    request(&from, FINISH, 3, "finish is out of turn");
    request(&from, START, 2, "start is out of turn");
}

static void a_request_that_does_not_wait_for_the_last_reply_is_refused(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    request(&from, OPEN FINISH, 3, "finish is out of turn");
    expect_reply(&from, 1, NULL);
}

static void a_task_whose_keys_the_keeper_withholds_cannot_start(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    request(&from, "{\"v\":1,\"id\":1,\"op\":\"open\",\"task\":\"other\"}\n", 1, "secret THEIRS");
    request(&from, START, 2, "start is out of turn");
}

static void any_split_of_the_requests_gets_the_same_replies(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    for (rig_split split = {.seed = 1, .max_len = 1}; split.max_len < 200; split.max_len++) {
        for (km_slice rest = KM_SLICE(FINISH " {\"id\":5,\"x\":\"\\n\xc3\xa9\"}\r\n" START); rest.len > 0;)
            say(&from, rig_take_piece(&split, &rest));
        expect_reply(&from, 3, "finish is out of turn");
        expect_reply(&from, 5, "speaks version 1");
        expect_reply(&from, 2, "start is out of turn");
    }
}

static void a_line_that_is_no_object_ends_the_session(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    km_error err;
    say(&from, KM_SLICE("[]\n" OPEN));
    assert_int_equal(km_inbox_fill(&from.inbox, from.socket, &err).code, KM_E_CONTROL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_KEEPER(another_version_or_op_is_refused_and_changes_nothing),
        WITH_KEEPER(requests_out_of_order_are_refused),
        WITH_KEEPER(a_request_that_does_not_wait_for_the_last_reply_is_refused),
        WITH_KEEPER(a_task_whose_keys_the_keeper_withholds_cannot_start),
        WITH_KEEPER(any_split_of_the_requests_gets_the_same_replies),
        WITH_KEEPER(a_line_that_is_no_object_ends_the_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

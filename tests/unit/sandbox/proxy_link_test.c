#include "sandbox/proxy_link.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/unit/sandbox/rig.h"

#define WITH_LINK(test) cmocka_unit_test_setup_teardown(test, link_open, link_close)

typedef struct {
    km_proxy_link link;
    int proxy;
    km_error err;
} link_rig;

static int link_open(void **state) {
    link_rig *rig = *state = KM_NEW(link_rig);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    rig->link.socket = ends[0];
    rig->proxy = ends[1];
    return 0;
}

static int link_close(void **state) {
    KM_AUTO(km_free_drop) link_rig *rig = *state;
    km_proxy_close(&rig->link);
    km_fd_drop(&rig->proxy);
    return 0;
}

static bool ask_and_get(link_rig *rig, const char *answer) {
    assert_false(km_failed(km_fd_write(rig->proxy, "the socket", km_slice_of(answer), &rig->err)));
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    return !km_failed(km_proxy_ask(&rig->link, "open", json_object(), NULL, 0, &reply, &rig->err));
}

static void an_end_that_came_with_a_reply_is_not_lost(void **state) {
    link_rig *rig = *state;
    assert_true(ask_and_get(rig, "{\"event\":\"new\"}\n{\"id\":1,\"ok\":true}\n{\"event\":\"end\"}\n"));
    assert_null(rig->link.end_reason);
    assert_false(km_failed(km_proxy_hear(&rig->link, &rig->err)));
    assert_non_null(rig->link.end_reason);
}

static void count_reply(void *owner, const json_t *reply) {
    (void)reply;
    ++*(int *)owner;
}

static void a_reply_that_follows_the_end_lets_nothing_go_on(void **state) {
    link_rig *rig = *state;
    int replies = 0;
    km_proxy_submit(&rig->link, "exec", json_object(), count_reply, &replies);
    km_proxy_submit(&rig->link, "exec", json_object(), count_reply, &replies);
    assert_true(ask_and_get(rig, "{\"id\":1}\n{\"event\":\"end\"}\n{\"id\":2}\n{\"id\":3,\"ok\":true}\n"));
    assert_int_equal(replies, 1);
}

/* Like the proxy, it doesn't read while it has something unsent. */
static _Noreturn void echo(int socket) {
    char bytes[4096];
    km_error err;
    for (ssize_t len; (len = read(socket, bytes, sizeof bytes)) > 0;)
        if (km_failed(km_fd_write(socket, "the socket", (km_slice){bytes, (size_t)len}, &err)))
            break;
    _exit(0);
}

static void a_burst_of_reports_does_not_deadlock_with_their_replies(void **state) {
    enum { BURST = 20000 };
    link_rig *rig = *state;
    if (fork() == 0) {
        close(rig->link.socket);
        echo(rig->proxy);
    }
    int replies = 0;
    for (int i = 0; i < BURST; i++)
        km_proxy_submit(&rig->link, "exec", json_object(), count_reply, &replies);
    KM_AUTO(km_json_drop) json_t *reply = NULL;
    assert_false(km_failed(km_proxy_ask(&rig->link, "finish", json_pack("{s:b}", "ok", true), NULL,
                                        KM_REPLY_MS, &reply, &rig->err)));
    assert_int_equal(replies, BURST);
}

static void a_refusal_has_the_proxys_message_and_leaves_the_link_usable(void **state) {
    link_rig *rig = *state;
    assert_false(ask_and_get(rig, "{\"id\":1,\"ok\":false,\"message\":{\"hex\":\"6e6f\"}}\n"));
    assert_string_equal(rig->err.reason, "no");
    assert_false(rig->link.is_broken);
    assert_true(ask_and_get(rig, "{\"id\":2,\"ok\":true}\n"));
}

static void a_reply_to_another_request_is_no_answer(void **state) {
    link_rig *rig = *state;
    assert_false(ask_and_get(rig, "{\"id\":7,\"ok\":true}\n"));
    assert_non_null(strstr(rig->err.reason, "did not answer"));
    assert_true(rig->link.is_broken);
}

static void garbage_breaks_the_link(void **state) {
    link_rig *rig = *state;
    assert_false(ask_and_get(rig, "[]\n"));
    assert_true(rig->link.is_broken);
}

static void a_closed_socket_is_noticed(void **state) {
    link_rig *rig = *state;
    km_fd_drop(&rig->proxy);
    assert_true(km_failed(km_proxy_hear(&rig->link, &rig->err)));
    assert_non_null(strstr(rig->err.reason, "lost the proxy"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_LINK(an_end_that_came_with_a_reply_is_not_lost),
        WITH_LINK(a_reply_that_follows_the_end_lets_nothing_go_on),
        WITH_LINK(a_burst_of_reports_does_not_deadlock_with_their_replies),
        WITH_LINK(a_refusal_has_the_proxys_message_and_leaves_the_link_usable),
        WITH_LINK(a_reply_to_another_request_is_no_answer),
        WITH_LINK(garbage_breaks_the_link),
        WITH_LINK(a_closed_socket_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

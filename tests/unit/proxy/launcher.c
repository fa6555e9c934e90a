#include "tests/unit/proxy/launcher.h"

#include "base/file.h"

void launcher_open(launcher *out, const keeper_rig *rig) {
    int ends[2];
    km_error err;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    *out = (launcher){.socket = ends[0]};
    km_fleet_size size = {.workers = 1, .descriptors = 1024};
    if (km_failed(
            km_fleet_new(size, &(km_briefing){.policy = rig->policy}, rig->socket, &out->fleet, &err)) ||
        km_failed(km_session_begin(out->fleet->workers[0], ends[1], &err)))
        fail_msg("%s", err.reason);
    out->worker = out->fleet->workers[0];
}

void launcher_close(launcher *from) {
    km_fd_drop(&from->socket);
    km_inbox_drop(&from->inbox);
    km_loop_run(&from->worker->loop);
    assert_true(km_fleet_free(from->fleet));
}

void launcher_say(const launcher *from, km_slice bytes) {
    assert_int_equal(km_socket_send(from->socket, bytes, NULL), bytes.len);
    uv_run(&from->worker->loop.uv, UV_RUN_ONCE);
}

json_t *launcher_hear(launcher *from) {
    json_t *reply = NULL;
    km_error err;
    for (int turns = 0; reply == NULL; turns++) {
        assert_true(turns < 100);
        assert_false(km_failed(km_inbox_fill(&from->inbox, from->socket, &err)));
        assert_null(strstr(km_buffer_text(&from->inbox.bytes), RIG_KEY));
        assert_false(km_failed(km_inbox_take(&from->inbox, &reply, &err)));
        if (reply == NULL)
            uv_run(&from->worker->loop.uv, UV_RUN_ONCE);
    }
    return reply;
}

void launcher_expect_reply(launcher *from, json_int_t id, const char *message) {
    KM_AUTO(km_json_drop) json_t *reply = launcher_hear(from);
    const char *got = json_string_value(json_object_get(reply, "message"));
    if (message == NULL ? got != NULL : got == NULL || strstr(got, message) == NULL)
        fail_msg("request %d got: %s", (int)id, got != NULL ? got : "no failure");
    assert_int_equal(json_integer_value(json_object_get(reply, "id")), id);
    assert_int_equal(json_is_true(json_object_get(reply, "ok")), message == NULL);
}

void launcher_request(launcher *from, const char *line, json_int_t id, const char *message) {
    launcher_say(from, km_slice_of(line));
    launcher_expect_reply(from, id, message);
}

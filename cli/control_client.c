#include "cli/control_client.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/deadline.h"

enum { REQUEST_ID = 1, CONNECT_TIMEOUT_S = 20 };

KM_RESULT km_control_address(const char *path, struct sockaddr_un *out, km_error *err) {
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof out->sun_path)
        return km_fail(err, KM_E_USAGE, "--socket: a socket's path can have at most %zu bytes",
                       sizeof out->sun_path - 1);
    memcpy(out->sun_path, path, strlen(path));
    return KM_OK;
}

static int limit_waiting(int fd, time_t seconds) {
    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = seconds},
                      sizeof(struct timeval));
}

KM_RESULT km_control_connect(const char *path, int *out, km_error *err) {
    struct sockaddr_un address;
    KM_TRY(km_control_address(path, &address, err));
    KM_AUTO(km_fd_drop) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || limit_waiting(fd, CONNECT_TIMEOUT_S) < 0)
        return km_fail_errno(err, "cannot make a socket");
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 || limit_waiting(fd, 0) < 0)
        return errno == ENOENT || errno == ECONNREFUSED
                   ? km_fail(err, KM_E_CONTROL, "no server is listening on %s; 'keymoat serve' starts one",
                             path)
                   : km_fail_errno(err, "cannot connect to %s", path);
    *out = km_fd_take(&fd);
    return KM_OK;
}

static KM_RESULT await_reply(int socket, int timeout_ms, json_t **reply, km_error *err) {
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    km_deadline deadline = km_deadline_after(timeout_ms);
    for (;;) {
        KM_AUTO(km_json_drop) json_t *message = NULL;
        KM_TRY(km_inbox_take(&inbox, &message, err));
        if (json_integer_value(json_object_get(message, "id")) == REQUEST_ID) {
            *reply = json_incref(message);
            return KM_OK;
        }
        if (message != NULL)
            continue;
        struct pollfd watched = {.fd = socket, .events = POLLIN};
        if (TEMP_FAILURE_RETRY(poll(&watched, 1, timeout_ms < 0 ? -1 : km_deadline_left_ms(deadline))) <= 0)
            return km_fail(err, KM_E_CONTROL, "the proxy did not answer within %d s", timeout_ms / 1000);
        KM_TRY(km_inbox_fill(&inbox, socket, err));
    }
}

KM_RESULT km_control_ask(int socket, const char *op, json_t *request, int timeout_ms, json_t **reply,
                         km_error *err) {
    KM_AUTO(km_json_drop)
    json_t *message =
        km_must(json_pack("{s:i, s:i, s:s}", "v", KM_CONTROL_VERSION, "id", REQUEST_ID, "op", op));
    if (json_object_update_new(message, km_must(request)) < 0)
        km_out_of_memory();
    KM_TRY(km_message_send(socket, message, NULL, err));
    KM_TRY(await_reply(socket, timeout_ms, reply, err));
    if (json_is_true(json_object_get(*reply, "ok")))
        return KM_OK;
    KM_AUTO(km_free_drop) char *reason = km_json_to_string(json_object_get(*reply, "message"));
    return km_fail(err, KM_E_CONTROL, "%s", reason != NULL ? reason : "the proxy gave no reason");
}

#include "sandbox/attach/handover.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* The same members on both sides. A descriptor that an attachment lacks is -1. */
#define DESCRIPTORS_OF(self)                                                                                 \
    {                                                                                                        \
        &(self)->proxy.socket, &(self)->target.process, &(self)->target.namespace, &(self)->routes,          \
            &(self)->news, &(self)->rules, &(self)->waiter                                                   \
    }

static json_t *leave_open(km_attachment *self) {
    int *const descriptors[] = DESCRIPTORS_OF(self);
    json_t *numbers = km_must(json_array());
    for (size_t i = 0; i < KM_COUNT(descriptors); i++) {
        fcntl(*descriptors[i], F_SETFD, 0);
        if (json_array_append_new(numbers, json_integer(*descriptors[i])) < 0)
            km_out_of_memory();
    }
    return numbers;
}

KM_RESULT km_handover_send(km_attachment *self, km_error *err) {
    const km_proxy_link *proxy = &self->proxy;
    KM_AUTO(km_json_drop)
    json_t *state = km_must(
        json_pack("{s:o, s:I, s:I, s:b, s:o, s:o*, s:o*, s:o*}", "descriptors", leave_open(self), "tap",
                  (json_int_t)self->links.tap, "last_id", proxy->last_id, "quiet", self->is_quiet, "unread",
                  km_json_from_bytes(km_buffer_slice(&proxy->inbox.bytes)), "path",
                  km_json_from_text(self->target.path), "scratch_file", km_json_from_text(self->scratch_file),
                  "socket", km_json_from_text(proxy->socket_path)));
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_message_encode(state, &text);
    KM_AUTO(km_fd_drop) int file = -1;
    KM_TRY(km_memfd_of(km_buffer_slice(&text), &file, err));
    KM_AUTO(km_free_drop) char *number = km_format("%d", file);
    char *const no_variables[] = {NULL};
    if (fcntl(file, F_SETFD, 0) == 0 && chdir("/") == 0)
        execle("/proc/self/exe", "keymoat", KM_HOLDER_RESUME, number, NULL, no_variables);
    return km_fail_errno(err, "cannot execute /proc/self/exe (keymoat needs /proc to be mounted)");
}

static json_t *read_state(const char *argument) {
    uint64_t number = 0;
    if (argument == NULL || !km_slice_number(km_slice_of(argument), INT_MAX, &number) ||
        number <= STDERR_FILENO)
        return NULL;
    KM_AUTO(km_fd_drop) int file = (int)number;
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_error unused;
    if (km_failed(km_fd_read(file, "the attachment", 4 * KM_CONTROL_MAX_BYTES, &text, &unused)))
        return NULL;
    return json_loadb(km_buffer_slice(&text).ptr, km_buffer_len(&text), 0, NULL);
}

KM_RESULT km_handover_receive(const char *argument, km_attachment *self, km_error *err) {
    KM_AUTO(km_json_drop) json_t *state = read_state(argument);
    int *const descriptors[] = DESCRIPTORS_OF(self);
    const json_t *numbers = json_object_get(state, "descriptors");
    if (json_array_size(numbers) != KM_COUNT(descriptors) ||
        !km_json_to_bytes(json_object_get(state, "unread"), &self->proxy.inbox.bytes))
        return km_fail(err, KM_E_USAGE,
                       KM_HOLDER_RESUME " is for keymoat's own use; see 'keymoat attach --help'");
    for (size_t i = 0; i < KM_COUNT(descriptors); i++)
        *descriptors[i] = (int)json_integer_value(json_array_get(numbers, i));
    self->links.tap = (uint32_t)json_integer_value(json_object_get(state, "tap"));
    self->proxy.last_id = json_integer_value(json_object_get(state, "last_id"));
    self->proxy.socket_path = km_json_to_string(json_object_get(state, "socket"));
    self->is_quiet = json_is_true(json_object_get(state, "quiet"));
    self->target.path = km_json_to_string(json_object_get(state, "path"));
    self->scratch_file = km_json_to_string(json_object_get(state, "scratch_file"));
    self->proxy.has_served = self->is_started = self->has_routes = true;
    return KM_OK;
}

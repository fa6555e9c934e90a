#include "base/control/message.h"

#include <errno.h>

#include "base/memory.h"
#include "base/text.h"

KM_RESULT km_inbox_fill(km_inbox *inbox, int socket, km_error *err) {
    size_t room = KM_KIB(16);
    ssize_t got = km_socket_receive(socket, km_buffer_reserve(&inbox->bytes, room), room, &inbox->fds);
    if (got == 0 || (got < 0 && errno == ECONNRESET))
        return km_fail(err, KM_E_CONTROL, "the control socket was closed");
    if (got < 0)
        return errno == EAGAIN ? KM_OK : km_fail_errno(err, "cannot read the control socket");
    km_buffer_commit(&inbox->bytes, (size_t)got);
    return KM_OK;
}

KM_RESULT km_inbox_take(km_inbox *inbox, json_t **message, km_error *err) {
    *message = NULL;
    km_slice waiting = km_buffer_slice(&inbox->bytes);
    km_slice unsearched = km_slice_skip(waiting, inbox->searched);
    inbox->searched += km_slice_cut(&unsearched, '\n').len;
    if (inbox->searched > KM_CONTROL_MAX_BYTES)
        return km_fail(err, KM_E_CONTROL, "a control message is over the limit of 16 MiB");
    if (inbox->searched == waiting.len)
        return KM_OK;
    /* jansson's own error text would quote the input, which may hold a key. */
    KM_AUTO(km_json_drop)
    json_t *parsed = json_loadb(waiting.ptr, inbox->searched, JSON_REJECT_DUPLICATES, NULL);
    km_buffer_consume(&inbox->bytes, inbox->searched + 1);
    inbox->searched = 0;
    if (!json_is_object(parsed))
        return km_fail(err, KM_E_CONTROL, "a control message is not a JSON object");
    *message = json_incref(parsed);
    return KM_OK;
}

void km_inbox_drop(km_inbox *inbox) {
    km_buffer_drop(&inbox->bytes);
    km_fds_drop(&inbox->fds);
    inbox->searched = 0;
}

static int on_dump(const char *bytes, size_t len, void *out) {
    km_buffer_add(out, (km_slice){bytes, len});
    return 0;
}

void km_message_encode(const json_t *message, km_buffer *out) {
    if (json_dump_callback(message, on_dump, out, JSON_COMPACT) < 0)
        km_out_of_memory();
    km_buffer_add_byte(out, '\n');
}

KM_RESULT km_message_send(int socket, const json_t *message, const km_fds *fds, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_message_encode(message, &line);
    for (; km_buffer_len(&line) > 0; fds = NULL) {
        ssize_t sent = km_socket_send(socket, km_buffer_slice(&line), fds);
        if (sent < 0)
            return km_fail_errno(err, "cannot write to the control socket");
        km_buffer_consume(&line, (size_t)sent);
    }
    return KM_OK;
}

json_t *km_json_from_bytes(km_slice bytes) {
    if (km_text_is_utf8(bytes) && !km_slice_has(bytes, '\0'))
        return km_must(json_stringn(bytes.len > 0 ? bytes.ptr : "", bytes.len));
    KM_AUTO(km_buffer_drop) km_buffer hex = {0};
    km_text_add_hex(&hex, bytes);
    return km_must(json_pack("{s:s}", "hex", km_buffer_text(&hex)));
}

json_t *km_json_from_text(const char *text) {
    return text != NULL ? km_json_from_bytes(km_slice_of(text)) : NULL;
}

json_t *km_json_from_strings(const km_strings *list) {
    json_t *array = km_must(json_array());
    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(array, km_json_from_bytes(km_slice_of(list->items[i]))) < 0)
            km_out_of_memory();
    return array;
}

bool km_json_to_bytes(const json_t *value, km_buffer *out) {
    if (json_is_string(value)) {
        km_buffer_add(out, (km_slice){json_string_value(value), json_string_length(value)});
        return true;
    }
    const char *hex = json_string_value(json_object_get(value, "hex"));
    if (hex == NULL)
        return false;
    for (; hex[0] != '\0'; hex += 2) {
        int high = km_hex_value(hex[0]);
        int low = km_hex_value(hex[1]);
        if (high < 0 || low < 0)
            return false;
        km_buffer_add_byte(out, (char)(high << 4 | low));
    }
    return true;
}

char *km_json_to_string(const json_t *value) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    if (!km_json_to_bytes(value, &bytes) || km_slice_has(km_buffer_slice(&bytes), '\0'))
        return NULL;
    return km_slice_dup(km_buffer_slice(&bytes));
}

bool km_json_to_strings(const json_t *array, km_strings *out) {
    if (array != NULL && !json_is_array(array))
        return false;
    for (size_t i = 0; i < json_array_size(array); i++) {
        char *text = km_json_to_string(json_array_get(array, i));
        if (text == NULL)
            return false;
        km_strings_adopt(out, text);
    }
    return true;
}

bool km_json_to_count(const json_t *value, uint64_t *out) {
    if (!json_is_integer(value) || json_integer_value(value) < 0)
        return false;
    *out = (uint64_t)json_integer_value(value);
    return true;
}

void km_json_drop(json_t **value) {
    json_decref(*value);
    *value = NULL;
}

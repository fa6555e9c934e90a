/* What an origin sends on a WebSocket. Each message is scanned as one text, and framed afresh. */
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/scrub/reader.h"

enum {
    FINAL = 0x80,
    EXTENSION_BITS = 0x70,
    OPCODE_BITS = 0x0f,
    CONTROL = 0x08,
    CONTINUATION = 0,
    MASKED = 0x80
};
enum { MAX_SHORT_LENGTH = 125, TWO_BYTE_LENGTH = 126, EIGHT_BYTE_LENGTH = 127, MAX_HEADER_BYTES = 10 };
/* A longer frame goes on in fragments. */
#define MAX_FRAME_BYTES KM_KIB(256)

typedef struct {
    km_reader reader;
    km_emit_fn *emit;
    void *owner;
    km_scanner scanner; /* into `payload` */
    km_buffer payload, control;
    uint8_t header[MAX_HEADER_BYTES];
    size_t header_len;
    uint64_t left; /* of the frame's payload */
    bool is_in_message;
    uint8_t next_opcode; /* the message's own, until its first frame is out */
} websocket;

#define refuse(err, what) km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the origin's WebSocket has " what)

static KM_RESULT send_frame(const websocket *self, uint8_t first_byte, km_slice payload, km_error *err) {
    size_t length_bytes = payload.len <= MAX_SHORT_LENGTH ? 0 : payload.len <= UINT16_MAX ? 2 : 8;
    uint8_t header[MAX_HEADER_BYTES] = {first_byte, (uint8_t)(length_bytes == 0   ? payload.len
                                                              : length_bytes == 2 ? TWO_BYTE_LENGTH
                                                                                  : EIGHT_BYTE_LENGTH)};
    for (size_t i = 0; i < length_bytes; i++)
        header[2 + i] = (uint8_t)((uint64_t)payload.len >> 8 * (length_bytes - 1 - i));
    KM_TRY(self->emit(self->owner, (km_slice){(const char *)header, 2 + length_bytes}, err));
    return payload.len > 0 ? self->emit(self->owner, payload, err) : KM_OK;
}

static KM_RESULT send_payload(websocket *self, bool is_final, km_error *err) {
    KM_TRY(send_frame(self, (uint8_t)(self->next_opcode | (is_final ? FINAL : 0)),
                      km_buffer_slice(&self->payload), err));
    self->next_opcode = CONTINUATION;
    km_buffer_drop(&self->payload);
    return KM_OK;
}

static KM_RESULT on_clean(void *owner, km_slice clean, km_error *err) {
    websocket *self = owner;
    while (clean.len > 0) {
        if (km_buffer_len(&self->payload) == MAX_FRAME_BYTES)
            KM_TRY(send_payload(self, false, err));
        km_slice part = km_slice_take(clean, MAX_FRAME_BYTES - km_buffer_len(&self->payload));
        km_buffer_add(&self->payload, part);
        clean = km_slice_skip(clean, part.len);
    }
    return KM_OK;
}

static KM_RESULT end_control_frame(websocket *self, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer clean = {0};
    km_slice payload = km_buffer_slice(&self->control);
    if (km_scrub_text(self->scanner.lookout, payload, &clean))
        payload = km_slice_take(km_buffer_slice(&clean), MAX_SHORT_LENGTH);
    KM_TRY(send_frame(self, self->header[0], payload, err));
    km_buffer_clear(&self->control);
    return KM_OK;
}

static KM_RESULT end_frame(websocket *self, km_error *err) {
    self->header_len = 0;
    if ((self->header[0] & CONTROL) != 0)
        return end_control_frame(self, err);
    self->is_in_message = (self->header[0] & FINAL) == 0;
    if (!self->is_in_message)
        KM_TRY(km_scan_last(&self->scanner, KM_SLICE(""), err));
    return send_payload(self, !self->is_in_message, err);
}

static size_t header_bytes(const websocket *self) {
    uint8_t length = self->header_len < 2 ? 0 : self->header[1] & EIGHT_BYTE_LENGTH;
    return length == EIGHT_BYTE_LENGTH ? MAX_HEADER_BYTES : length == TWO_BYTE_LENGTH ? 4 : 2;
}

static KM_RESULT begin_frame(websocket *self, km_error *err) {
    uint8_t opcode = self->header[0] & OPCODE_BITS;
    self->left = self->header_len == 2 ? self->header[1] : 0;
    for (size_t i = 2; i < self->header_len; i++)
        self->left = self->left << 8 | self->header[i];
    if ((self->header[0] & EXTENSION_BITS) != 0 || (self->header[1] & MASKED) != 0)
        return refuse(err, "a compressed or masked frame, which can't be searched for keys");
    if ((opcode & CONTROL) != 0)
        return self->left <= MAX_SHORT_LENGTH ? KM_OK : refuse(err, "a control frame that is too long");
    if (self->is_in_message != (opcode == CONTINUATION))
        return refuse(err, "fragments out of order");
    if (!self->is_in_message)
        self->next_opcode = opcode;
    return KM_OK;
}

static KM_RESULT take_part(websocket *self, km_slice *input, km_error *err) {
    if (self->header_len < header_bytes(self)) {
        self->header[self->header_len++] = (uint8_t)input->ptr[0];
        *input = km_slice_skip(*input, 1);
        return self->header_len == header_bytes(self) ? begin_frame(self, err) : KM_OK;
    }
    km_slice part = km_slice_take(*input, self->left);
    *input = km_slice_skip(*input, part.len);
    self->left -= part.len;
    if ((self->header[0] & CONTROL) == 0)
        return km_scan(&self->scanner, part, err);
    km_buffer_add(&self->control, part);
    return KM_OK;
}

static KM_RESULT take(km_reader *reader, km_slice *input, km_error *err) {
    websocket *self = KM_OWNER(reader, websocket, reader);
    while (input->len > 0) {
        KM_TRY(take_part(self, input, err));
        if (self->header_len == header_bytes(self) && self->left == 0)
            KM_TRY(end_frame(self, err));
    }
    return KM_OK;
}

static KM_RESULT end(km_reader *reader, km_error *err) {
    return KM_OWNER(reader, websocket, reader)->header_len == 0 ? KM_OK : refuse(err, "ended within a frame");
}

static size_t count_bytes(const km_reader *reader) {
    const websocket *self = KM_OWNER(reader, websocket, reader);
    return self->scanner.held.capacity + self->payload.capacity + self->control.capacity;
}

static void destroy(km_reader *reader) {
    websocket *self = KM_OWNER(reader, websocket, reader);
    km_scanner_drop(&self->scanner);
    km_buffer_drop(&self->payload);
    km_buffer_drop(&self->control);
    free(self);
}

km_reader *km_reader_websocket(km_scanner scanner) {
    static const km_reader_ops ops = {take, end, count_bytes, destroy};
    websocket *self = KM_NEW(websocket);
    *self = (websocket){.reader.ops = &ops,
                        .emit = scanner.emit,
                        .owner = scanner.owner,
                        .scanner = {scanner.lookout, KM_FIT_ANY, on_clean, self},
                        .control.is_sensitive = true};
    return &self->reader;
}

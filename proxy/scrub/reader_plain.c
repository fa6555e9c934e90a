/* A body that can be scanned as it is. */
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/scrub/reader.h"

enum { PREFIX_BYTES = 5, GRPC_COMPRESSED = 1 };

typedef struct {
    km_reader reader;
    km_scanner scanner;
    km_framing framing;
    uint8_t prefix[PREFIX_BYTES];
    size_t prefix_len;
    uint64_t left; /* of the message, after its prefix */
} plain;

static KM_RESULT read_prefix(plain *self, km_error *err) {
    bool is_grpc = self->framing == KM_FRAMING_GRPC;
    const uint8_t *length = self->prefix + is_grpc;
    self->left = (uint64_t)length[0] << 24 | (uint64_t)length[1] << 16 | (uint64_t)length[2] << 8 | length[3];
    self->left -= is_grpc ? 0 : KM_MIN(self->left, PREFIX_BYTES);
    if (is_grpc && (self->prefix[0] & GRPC_COMPRESSED) != 0)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "the origin compressed a message unasked, so it can't be searched for keys");
    return KM_OK;
}

static KM_RESULT take_message_part(plain *self, km_slice *input, km_error *err) {
    km_slice part =
        km_slice_take(*input, self->prefix_len < PREFIX_BYTES ? PREFIX_BYTES - self->prefix_len : self->left);
    *input = km_slice_skip(*input, part.len);
    if (self->prefix_len == PREFIX_BYTES) {
        self->left -= part.len;
    } else {
        memcpy(self->prefix + self->prefix_len, part.ptr, part.len);
        self->prefix_len += part.len;
        if (self->prefix_len == PREFIX_BYTES)
            KM_TRY(read_prefix(self, err));
    }
    if (self->prefix_len < PREFIX_BYTES || self->left > 0)
        return km_scan(&self->scanner, part, err);
    self->prefix_len = 0;
    return km_scan_last(&self->scanner, part, err);
}

static KM_RESULT take(km_reader *reader, km_slice *input, km_error *err) {
    plain *self = KM_OWNER(reader, plain, reader);
    while (self->framing != KM_FRAMING_NONE && input->len > 0)
        KM_TRY(take_message_part(self, input, err));
    km_slice all = *input;
    input->len = 0;
    return km_scan(&self->scanner, all, err);
}

static KM_RESULT end(km_reader *reader, km_error *err) {
    return km_scan_last(&KM_OWNER(reader, plain, reader)->scanner, KM_SLICE(""), err);
}

static size_t count_bytes(const km_reader *reader) {
    return KM_OWNER(reader, plain, reader)->scanner.held.capacity;
}

static void destroy(km_reader *reader) {
    plain *self = KM_OWNER(reader, plain, reader);
    km_scanner_drop(&self->scanner);
    free(self);
}

km_reader *km_reader_plain(km_scanner scanner, km_framing framing) {
    static const km_reader_ops ops = {take, end, count_bytes, destroy};
    plain *self = KM_NEW(plain);
    *self = (plain){.reader.ops = &ops, .scanner = scanner, .framing = framing};
    return &self->reader;
}

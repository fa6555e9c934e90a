#include "proxy/judge/imprint.h"

#include <openssl/sha.h>

typedef struct {
    size_t len;
    unsigned char digest[SHA256_DIGEST_LENGTH];
} mark;

static mark mark_of(km_slice piece) {
    mark made = {.len = piece.len};
    SHA256((const unsigned char *)piece.ptr, piece.len, made.digest);
    return made;
}

static void charge(km_imprint *imprint) {
    km_share_charge(imprint->share, &imprint->charged, imprint->marks.capacity + imprint->partial.capacity);
}

KM_RESULT km_imprint_note(km_imprint *imprint, km_slice piece, km_error *err) {
    if (piece.len == 0)
        return KM_OK;
    mark made = mark_of(piece);
    km_buffer_add(&imprint->marks, (km_slice){(const char *)&made, sizeof made});
    charge(imprint);
    return km_share_is_overdrawn(imprint->share) ? km_fail(err, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON)
                                                 : KM_OK;
}

void km_imprint_note_end(km_imprint *imprint) {
    imprint->has_ended = true;
}

bool km_imprint_match(km_imprint *imprint, km_slice *data, km_buffer *piece) {
    mark oldest;
    if (km_buffer_len(&imprint->marks) == 0)
        return false;
    memcpy(&oldest, km_buffer_slice(&imprint->marks).ptr, sizeof oldest);
    km_slice taken = km_slice_take(*data, oldest.len - km_buffer_len(&imprint->partial));
    *data = km_slice_skip(*data, taken.len);
    km_buffer_add(&imprint->partial, taken);
    if (km_buffer_len(&imprint->partial) == oldest.len) {
        mark returned = mark_of(km_buffer_slice(&imprint->partial));
        if (memcmp(returned.digest, oldest.digest, sizeof oldest.digest) != 0)
            return false;
        *piece = imprint->partial;
        imprint->partial = (km_buffer){0};
        imprint->matched_bytes += oldest.len;
        km_buffer_consume(&imprint->marks, sizeof oldest);
    }
    charge(imprint);
    return true;
}

/* A sized body can be back before an HTTP/2 client has ended its stream. */
bool km_imprint_is_settled(const km_imprint *imprint, const km_head *request) {
    bool is_all_out = !request->has_body || imprint->has_ended ||
                      (request->has_length && imprint->matched_bytes == request->length);
    return is_all_out && km_buffer_len(&imprint->marks) == 0;
}

void km_imprint_drop(km_imprint *imprint) {
    km_buffer_drop(&imprint->marks);
    km_buffer_drop(&imprint->partial);
    km_share_charge(imprint->share, &imprint->charged, 0);
}

/* The body is SIZE;chunk-signature=SIGNATURE CRLF DATA CRLF, again and again. The last chunk has no data, and
 * may have trailers in its place, the last of which is their signature. */
#include "proxy/aws/chunks.h"

#include "base/text.h"

#define MAX_CHUNK_BYTES KM_MIB(16)
#define MAX_TAIL_BYTES KM_KIB(4)
#define CRLF KM_SLICE("\r\n")
#define SIGNATURE_LABEL KM_SLICE("chunk-signature=")
#define TRAILER_SIGNATURE_NAME KM_SLICE("x-amz-trailer-signature")
#define malformed(err, what) km_fail(err, KM_E_BAD_REQUEST, "the body's signed chunks are malformed: " what)

enum { MAX_LINE_BYTES = 128 };

void km_chunks_drop(km_chunks *chunks) {
    km_buffer_drop(&chunks->held);
    km_share_charge(chunks->share, &chunks->charged, 0);
}

/* `signature` lies in what is held, and is overwritten. */
static KM_RESULT sign_again(km_chunks *chunks, km_sigv4_part part, km_slice content, km_slice signature,
                            km_error *err) {
    km_digest hash = km_sigv4_hash(content);
    if (!km_sigv4_verify(chunks->fake, part, &hash, signature))
        return km_fail(err, KM_E_FOREIGN_CREDENTIAL,
                       "a chunk of the body is not signed with the sandbox's AWS secret key");
    km_sigv4_sign(chunks->real, part, &hash);
    memcpy(chunks->held.data + (signature.ptr - chunks->held.data), chunks->real->last.hex, signature.len);
    return KM_OK;
}

static KM_RESULT sign_chunk_again(km_chunks *chunks, km_error *err) {
    km_slice held = km_buffer_slice(&chunks->held);
    km_slice signature = km_slice_skip(held, chunks->line_len - CRLF.len - sizeof(km_digest));
    return sign_again(chunks, KM_SIGV4_CHUNK,
                      km_slice_take(km_slice_skip(held, chunks->line_len), chunks->data_len),
                      km_slice_take(signature, sizeof(km_digest)), err);
}

static KM_RESULT read_size(km_slice digits, size_t *out, km_error *err) {
    *out = 0;
    for (size_t i = 0; i < digits.len; i++) {
        int digit = km_hex_value(digits.ptr[i]);
        if (digit < 0)
            return malformed(err, "a size is not in hex");
        *out = *out * 16 + (size_t)digit;
        if (*out > MAX_CHUNK_BYTES)
            return km_fail(err, KM_E_BODY_TOO_LARGE, "a signed chunk is over the limit of 16 MiB");
    }
    return KM_OK;
}

static KM_RESULT take_line(km_chunks *chunks, km_slice *data, km_error *err) {
    const char *line_end = memchr(data->ptr, '\n', data->len);
    size_t len = line_end != NULL ? (size_t)(line_end - data->ptr) + 1 : data->len;
    if (km_buffer_len(&chunks->held) + len > MAX_LINE_BYTES)
        return malformed(err, "one does not begin with its size and signature");
    km_buffer_add(&chunks->held, km_slice_take(*data, len));
    *data = km_slice_skip(*data, len);
    if (line_end == NULL)
        return KM_OK;
    km_slice rest = km_buffer_slice(&chunks->held);
    km_slice size = km_slice_cut(&rest, ';');
    if (size.len == 0 || !km_slice_starts(rest, SIGNATURE_LABEL) || !km_slice_ends(rest, CRLF) ||
        rest.len != SIGNATURE_LABEL.len + sizeof(km_digest) + CRLF.len)
        return malformed(err, "one does not begin with its size and signature");
    chunks->line_len = km_buffer_len(&chunks->held);
    return read_size(size, &chunks->data_len, err);
}

static KM_RESULT take_data(km_chunks *chunks, km_slice *data, km_error *err) {
    size_t whole_len = chunks->line_len + chunks->data_len + CRLF.len;
    km_slice piece = km_slice_take(*data, whole_len - km_buffer_len(&chunks->held));
    km_buffer_add(&chunks->held, piece);
    *data = km_slice_skip(*data, piece.len);
    if (km_buffer_len(&chunks->held) < whole_len)
        return KM_OK;
    if (!km_slice_ends(km_buffer_slice(&chunks->held), CRLF))
        return malformed(err, "one is longer than its size");
    KM_TRY(sign_chunk_again(chunks, err));
    KM_TRY(km_filter_body(chunks->filter.next, km_buffer_slice(&chunks->held), err));
    km_buffer_clear(&chunks->held);
    chunks->line_len = 0;
    return KM_OK;
}

/* The last chunk waits for the body's end, so that the origin completes nothing that is then refused. */
static KM_RESULT take_tail(km_chunks *chunks, km_slice *data, km_error *err) {
    if (km_buffer_len(&chunks->held) + data->len > MAX_TAIL_BYTES)
        return malformed(err, "over 4 KiB follow the last");
    km_buffer_add(&chunks->held, *data);
    data->len = 0;
    return KM_OK;
}

static KM_RESULT on_body(km_filter *filter, km_slice data, km_error *err) {
    km_chunks *chunks = KM_OWNER(filter, km_chunks, filter);
    while (data.len > 0)
        KM_TRY((chunks->line_len == 0  ? take_line
                : chunks->data_len > 0 ? take_data
                                       : take_tail)(chunks, &data, err));
    bool has_grown = chunks->held.capacity > chunks->charged;
    km_share_charge(chunks->share, &chunks->charged, chunks->held.capacity);
    if (has_grown && km_share_is_overdrawn(chunks->share))
        return km_fail(err, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    return KM_OK;
}

/* Clients differ in their line ends here, and in empty lines. Moves `tail` past the signature. */
static KM_RESULT sign_trailer_again(km_chunks *chunks, km_slice *tail, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer canonical = {0};
    while (tail->len > 0) {
        km_slice value = km_slice_trim(km_slice_cut(tail, '\n'));
        if (value.len == 0)
            continue;
        km_slice name = km_slice_cut(&value, ':');
        if (km_slice_eq_nocase(name, TRAILER_SIGNATURE_NAME))
            return sign_again(chunks, KM_SIGV4_TRAILER, km_buffer_slice(&canonical), km_slice_trim(value),
                              err);
        for (size_t i = 0; i < name.len; i++)
            km_buffer_add_byte(&canonical, km_ascii_lower(name.ptr[i]));
        km_buffer_add_byte(&canonical, ':');
        km_buffer_add(&canonical, km_slice_trim(value));
        km_buffer_add_byte(&canonical, '\n');
    }
    return malformed(err, "their trailer has no signature");
}

static KM_RESULT on_end(km_filter *filter, km_ending *ending, km_error *err) {
    km_chunks *chunks = KM_OWNER(filter, km_chunks, filter);
    if (chunks->line_len == 0 || chunks->data_len > 0)
        return malformed(err, "the last is missing");
    KM_TRY(sign_chunk_again(chunks, err));
    km_slice tail = km_slice_skip(km_buffer_slice(&chunks->held), chunks->line_len);
    if (chunks->has_trailer)
        KM_TRY(sign_trailer_again(chunks, &tail, err));
    if (km_slice_trim(tail).len > 0)
        return malformed(err, "something unsigned follows the last");
    KM_TRY(km_filter_body(filter->next, km_buffer_slice(&chunks->held), err));
    km_chunks_drop(chunks);
    return km_filter_end(filter->next, ending, err);
}

const km_filter_ops km_chunks_ops = {.body = on_body, .end = on_end};

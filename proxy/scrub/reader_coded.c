/* A compressed body: delivered decoded, or as it is while a decoded copy is scanned ahead. */
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/scrub/reader.h"

enum { GZIP_FIRST_BYTE = 0x1f, ZSTD_FIRST_BYTE = 0x28 };
#define PIECE_BYTES KM_KIB(16)
/* A decoder may swallow all that it is offered at once. */
#define MAX_OFFER_BYTES KM_KIB(64)
/* Far more than three offers, or two of zstd's blocks, and the longest doubtful tail. */
#define MAX_WITHHELD_BYTES KM_MIB(1)

typedef struct {
    km_reader reader;
    km_decoder *decoder; /* NULL if a file has turned out not to be compressed, or that is not known yet */
    km_scanner decoded;

    /* For scanning ahead. */
    km_scanner raw;
    bool is_file, has_begun;
    km_buffer withheld;
    size_t batch_len;   /* the oldest of those bytes, which are let go of together */
    uint64_t batch_end; /* 0, or a decoded offset by which all that they hold has come out */
    uint64_t decoded_len;
} coded;

#define CUT_SHORT "the response's compressed body is cut short"

/* `*is_unreadable` tells the decoder's failure from the scanner's. */
static KM_RESULT decode_piece(coded *self, km_slice *input, bool *is_unreadable, km_error *err) {
    char piece[PIECE_BYTES];
    size_t produced = 0;
    km_status status = km_decode(self->decoder, input, piece, sizeof piece, &produced, err);
    *is_unreadable = km_failed(status);
    self->reader.has_more = produced == sizeof piece;
    self->decoded_len += produced;
    km_error scan_err;
    if (km_failed(km_scan(&self->decoded, (km_slice){piece, produced}, &scan_err))) {
        *is_unreadable = false;
        *err = scan_err;
        status.code = scan_err.code;
    }
    explicit_bzero(piece, produced);
    return status;
}

static KM_RESULT take_decoding(km_reader *reader, km_slice *input, km_error *err) {
    bool is_unreadable = false;
    return decode_piece(KM_OWNER(reader, coded, reader), input, &is_unreadable, err);
}

static KM_RESULT end_decoding(km_reader *reader, km_error *err) {
    coded *self = KM_OWNER(reader, coded, reader);
    if (!km_decoder_is_whole(self->decoder))
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, CUT_SHORT);
    return km_scan_last(&self->decoded, KM_SLICE(""), err);
}

static KM_RESULT let_go(coded *self, size_t len, km_error *err) {
    KM_TRY(km_scan(&self->raw, km_slice_take(km_buffer_slice(&self->withheld), len), err));
    km_buffer_consume(&self->withheld, len);
    self->batch_len = 0;
    self->batch_end = 0;
    return KM_OK;
}

/* A file need not be what its first byte suggests. From here on it is only bytes. */
static KM_RESULT stop_decoding(coded *self, km_error *err) {
    km_decoder_free(self->decoder);
    self->decoder = NULL;
    self->reader.has_more = false;
    KM_TRY(km_scan_last(&self->decoded, KM_SLICE(""), err));
    return let_go(self, km_buffer_len(&self->withheld), err);
}

/* A decoder may sit on bytes until their block is whole, though a hostile client could read them already. So
 * a batch counts as decoded only when later bytes have brought output, and all of that has come. */
static KM_RESULT pace_batches(coded *self, bool has_produced, km_error *err) {
    if (self->batch_len > 0 && self->batch_end == 0 && has_produced && !self->reader.has_more)
        self->batch_end = self->decoded_len;
    if (self->batch_end > 0 && self->decoded.cleared >= self->batch_end)
        KM_TRY(let_go(self, self->batch_len, err));
    if (self->batch_len == 0 && !self->reader.has_more)
        self->batch_len = km_buffer_len(&self->withheld);
    if (km_buffer_len(&self->withheld) > MAX_WITHHELD_BYTES)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "1 MiB of the response's compressed body decodes to almost nothing, so it can't be "
                       "searched for keys");
    return KM_OK;
}

static KM_RESULT take_ahead(km_reader *reader, km_slice *input, km_error *err) {
    coded *self = KM_OWNER(reader, coded, reader);
    if (self->is_file && !self->has_begun &&
        (input->ptr[0] == GZIP_FIRST_BYTE || input->ptr[0] == ZSTD_FIRST_BYTE))
        self->decoder = km_decoder_new(input->ptr[0] == GZIP_FIRST_BYTE ? KM_CODING_GZIP : KM_CODING_ZSTD);
    self->has_begun = true;
    km_slice given = *input;
    if (self->decoder == NULL) {
        input->len = 0;
        return km_scan(&self->raw, given, err);
    }
    /* What a piece still brings out says nothing of the block after it, so that gets no new bytes. */
    km_slice offered = km_slice_take(given, reader->has_more ? 0 : MAX_OFFER_BYTES);
    size_t offered_len = offered.len;
    bool has_produced = reader->has_more;
    uint64_t decoded_before = self->decoded_len;
    bool is_unreadable = false;
    km_status status = decode_piece(self, &offered, &is_unreadable, err);
    km_buffer_add(&self->withheld, km_slice_take(given, offered_len - offered.len));
    *input = km_slice_skip(given, offered_len - offered.len);
    if (km_failed(status))
        return is_unreadable && self->is_file ? stop_decoding(self, err) : status;
    return pace_batches(self, has_produced || self->decoded_len > decoded_before, err);
}

static KM_RESULT end_ahead(km_reader *reader, km_error *err) {
    coded *self = KM_OWNER(reader, coded, reader);
    if (!self->is_file && !km_decoder_is_whole(self->decoder))
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, CUT_SHORT);
    KM_TRY(stop_decoding(self, err));
    return km_scan_last(&self->raw, KM_SLICE(""), err);
}

static size_t count_bytes(const km_reader *reader) {
    const coded *self = KM_OWNER(reader, coded, reader);
    return (self->decoder != NULL ? km_decoder_bytes(self->decoder) : 0) + self->decoded.held.capacity +
           self->raw.held.capacity + self->withheld.capacity;
}

static void destroy(km_reader *reader) {
    coded *self = KM_OWNER(reader, coded, reader);
    km_decoder_free(self->decoder);
    km_scanner_drop(&self->decoded);
    km_scanner_drop(&self->raw);
    km_buffer_drop(&self->withheld);
    free(self);
}

km_reader *km_reader_decoding(km_scanner scanner, km_coding coding) {
    static const km_reader_ops ops = {take_decoding, end_decoding, count_bytes, destroy};
    coded *self = KM_NEW(coded);
    *self = (coded){.reader.ops = &ops, .decoder = km_decoder_new(coding), .decoded = scanner};
    return &self->reader;
}

km_reader *km_reader_ahead(km_scanner scanner, km_coding coding) {
    static const km_reader_ops ops = {take_ahead, end_ahead, count_bytes, destroy};
    coded *self = KM_NEW(coded);
    *self = (coded){.reader.ops = &ops,
                    .decoder = coding != KM_CODING_NONE ? km_decoder_new(coding) : NULL,
                    .decoded = {.lookout = scanner.lookout, .fit = KM_FIT_NONE},
                    .raw = scanner,
                    .is_file = coding == KM_CODING_NONE,
                    .withheld.is_sensitive = true};
    return &self->reader;
}

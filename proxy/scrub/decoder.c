#include "proxy/scrub/decoder.h"

#define ZLIB_CONST
#define ZSTD_STATIC_LINKING_ONLY /* for the allocator */

#include <brotli/decode.h>
#include <malloc.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/vault.h"

/* HTTP allows zstd a window of 8 MiB (RFC 9659). */
enum { ZSTD_WINDOW_LOG = 23, GZIP_WRAPPER = 16 };

struct km_decoder {
    km_coding coding;
    bool has_begun, is_whole;
    size_t bytes;
    z_stream zlib;
    BrotliDecoderState *brotli;
    ZSTD_DStream *zstd;
};

typedef struct {
    km_slice *input;
    char *out;
    size_t size, produced;
} step;

km_coding km_coding_named(km_slice name) {
    static const struct {
        const char *name;
        km_coding coding;
    } known[] = {{"", KM_CODING_NONE},       {"identity", KM_CODING_NONE},   {"gzip", KM_CODING_GZIP},
                 {"x-gzip", KM_CODING_GZIP}, {"deflate", KM_CODING_DEFLATE}, {"br", KM_CODING_BROTLI},
                 {"zstd", KM_CODING_ZSTD}};
    for (size_t i = 0; i < KM_COUNT(known); i++)
        if (km_slice_eq_nocase(name, km_slice_of(known[i].name)))
            return known[i].coding;
    return KM_CODING_UNKNOWN;
}

/* A library's memory is counted, and wiped, since its window has whatever the body had. */
static void *allocate(void *owner, size_t size) {
    void *memory = km_must(malloc(size));
    ((km_decoder *)owner)->bytes += malloc_usable_size(memory);
    return memory;
}

static void *allocate_items(void *owner, unsigned count, unsigned size) {
    return allocate(owner, (size_t)count * size);
}

static void release(void *owner, void *memory) {
    ((km_decoder *)owner)->bytes -= malloc_usable_size(memory);
    km_wipe_and_free(memory);
}

km_decoder *km_decoder_new(km_coding coding) {
    km_decoder *decoder = KM_NEW(km_decoder);
    *decoder = (km_decoder){.coding = coding,
                            .is_whole = true,
                            .zlib = {.zalloc = allocate_items, .zfree = release, .opaque = decoder}};
    if (coding == KM_CODING_BROTLI)
        decoder->brotli = km_must(BrotliDecoderCreateInstance(allocate, release, decoder));
    if (coding == KM_CODING_ZSTD) {
        decoder->zstd = km_must(ZSTD_createDStream_advanced((ZSTD_customMem){allocate, release, decoder}));
        ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    }
    return decoder;
}

void km_decoder_free(km_decoder *decoder) {
    if (decoder == NULL)
        return;
    inflateEnd(&decoder->zlib);
    if (decoder->brotli != NULL)
        BrotliDecoderDestroyInstance(decoder->brotli);
    ZSTD_freeDStream(decoder->zstd);
    free(decoder);
}

/* Some servers send "deflate" without its zlib wrapper, whose first byte no bare stream begins with. */
static int window_bits(km_coding coding, char first) {
    return coding == KM_CODING_GZIP       ? MAX_WBITS + GZIP_WRAPPER
           : (first & 0x8f) == Z_DEFLATED ? MAX_WBITS
                                          : -MAX_WBITS;
}

/* Each of these returns NULL, or what is wrong. Where more follows a stream's end, another begins. */
static const char *step_zlib(km_decoder *decoder, step *work) {
    z_stream *zlib = &decoder->zlib;
    if (decoder->is_whole &&
        (decoder->has_begun ? inflateReset(zlib)
                            : inflateInit2(zlib, window_bits(decoder->coding, work->input->ptr[0]))) != Z_OK)
        return "zlib refuses to start";
    zlib->next_in = (const Bytef *)work->input->ptr;
    zlib->avail_in = (uInt)work->input->len;
    zlib->next_out = (Bytef *)work->out;
    zlib->avail_out = (uInt)work->size;
    int result = inflate(zlib, Z_SYNC_FLUSH);
    *work->input = km_slice_skip(*work->input, work->input->len - zlib->avail_in);
    work->produced = work->size - zlib->avail_out;
    decoder->is_whole = result == Z_STREAM_END;
    return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR ? NULL
           : zlib->msg != NULL                                               ? zlib->msg
                                                                             : "it needs a dictionary";
}

static const char *step_brotli(km_decoder *decoder, step *work) {
    if (decoder->is_whole && decoder->has_begun)
        return "more follows its end";
    const uint8_t *in = (const uint8_t *)work->input->ptr;
    uint8_t *out = (uint8_t *)work->out;
    size_t left = work->input->len;
    size_t room = work->size;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(decoder->brotli, &left, &in, &room, &out, NULL);
    *work->input = km_slice_skip(*work->input, work->input->len - left);
    work->produced = work->size - room;
    decoder->is_whole = result == BROTLI_DECODER_RESULT_SUCCESS;
    return result == BROTLI_DECODER_RESULT_ERROR
               ? BrotliDecoderErrorString(BrotliDecoderGetErrorCode(decoder->brotli))
               : NULL;
}

static const char *step_zstd(km_decoder *decoder, step *work) {
    ZSTD_inBuffer in = {work->input->ptr, work->input->len, 0};
    ZSTD_outBuffer out = {work->out, work->size, 0};
    size_t result = ZSTD_decompressStream(decoder->zstd, &out, &in);
    *work->input = km_slice_skip(*work->input, in.pos);
    work->produced = out.pos;
    decoder->is_whole = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

KM_RESULT km_decode(km_decoder *decoder, km_slice *input, char *out, size_t size, size_t *produced,
                    km_error *err) {
    *produced = 0;
    if (decoder->is_whole && input->len == 0)
        return KM_OK;
    step work = {.input = input, .size = size};
    work.out = out;
    const char *fault = (decoder->brotli != NULL ? step_brotli
                         : decoder->zstd != NULL ? step_zstd
                                                 : step_zlib)(decoder, &work);
    decoder->has_begun = true;
    *produced = work.produced;
    if (fault != NULL)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "the response's compression can't be undone to look for keys: %s", fault);
    return KM_OK;
}

bool km_decoder_is_whole(const km_decoder *decoder) {
    return decoder->is_whole;
}

size_t km_decoder_bytes(const km_decoder *decoder) {
    return decoder->bytes;
}

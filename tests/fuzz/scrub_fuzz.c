/* Scrubbing: no body crashes a reader, no split changes what a plain one gives, and the key is never in it.
 */
#include "base/memory.h"
#include "proxy/scrub/reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/proxy/split.h"

#define KEY "made/up+key-0123456789abcdef"
#define FAKE "FAKEFAKEFAKEFAKEFAKEFAKEFAKE"

/* Bounds the time that a compression bomb takes. */
enum { MAX_STEPS = 2000, READER_KINDS = 12 };

static const km_needles *needles_of(km_lookout *lookout) {
    (void)lookout;
    static km_needles *needles;
    if (needles == NULL) {
        km_secret *real = NULL;
        km_error err;
        REQUIRE(!km_failed(km_secret_new(KM_SLICE(KEY), &real, &err)));
        needles = km_needles_new();
        km_needles_add(needles, "KEY", real, KM_SLICE(FAKE));
        km_needles_seal(needles);
        km_secret_free(real);
    }
    return needles;
}

static void ignore_hit(km_lookout *lookout, const char *secret) {
    (void)lookout, (void)secret;
}

static KM_RESULT collect(void *owner, km_slice clean, km_error *err) {
    (void)err;
    km_buffer_add(owner, clean);
    return KM_OK;
}

static km_reader *reader_of(unsigned kind, km_buffer *out) {
    static km_lookout lookout = {needles_of, ignore_hit};
    km_scanner scanner = {
        .lookout = &lookout, .fit = kind < 6 ? KM_FIT_ANY : KM_FIT_LENGTH, .emit = collect, .owner = out};
    return kind == 0   ? km_reader_plain(scanner, KM_FRAMING_NONE)
           : kind < 5  ? km_reader_decoding(scanner, (km_coding)kind)
           : kind == 5 ? km_reader_websocket(scanner)
           : kind < 9  ? km_reader_plain(scanner, (km_framing)(kind - 6))
                       : km_reader_ahead(scanner, (km_coding)(kind - 9));
}

/* False if it failed, or was given up on. */
static bool read_all(unsigned kind, km_slice body, rig_split split, km_buffer *out) {
    km_reader *reader = reader_of(kind, out);
    km_error err;
    bool is_sound = true;
    km_slice piece = {0};
    for (int steps = 0; is_sound && (body.len > 0 || piece.len > 0 || reader->has_more); steps++) {
        if (piece.len == 0 && !reader->has_more)
            piece = rig_take_piece(&split, &body);
        is_sound = steps < MAX_STEPS && !km_failed(reader->ops->take(reader, &piece, &err));
    }
    is_sound = is_sound && !km_failed(reader->ops->end(reader, &err));
    reader->ops->free(reader);
    return is_sound;
}

static void check(km_slice input) {
    unsigned kind = fuzz_take_byte(&input) % READER_KINDS;
    KM_AUTO(km_buffer_drop) km_buffer whole = {0};
    KM_AUTO(km_buffer_drop) km_buffer pieced = {0};
    bool is_sound = read_all(kind, input, (rig_split){0}, &whole);
    bool are_sound = read_all(kind, input, (rig_split){fuzz_seed_of(input), 9}, &pieced) && is_sound;
    bool has_messages = kind == 5 || kind == 7 || kind == 8; /* bytes of two may spell the key */
    REQUIRE(has_messages || !km_slice_contains(km_buffer_slice(&whole), KM_SLICE(KEY)));
    REQUIRE(has_messages || !km_slice_contains(km_buffer_slice(&pieced), KM_SLICE(KEY)));
    REQUIRE(!are_sound || kind != 0 || fuzz_buffers_eq(&whole, &pieced));
    REQUIRE(!is_sound || kind < 6 || km_buffer_len(&whole) == input.len);
}

FUZZ(check)

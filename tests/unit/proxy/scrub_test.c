/* Keys are hidden in seeded texts, in every encoding and at every split. What comes out must be what the same
 * encoding makes of the text with the fake in it. */
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "proxy/scrub/reader.h"
#include "proxy/secrets/base64.h"
#include "proxy/secrets/fake.h"
#include "tests/unit/proxy/split.h"

typedef struct {
    km_lookout lookout;
    km_needles *needles;
    char *fake;
    size_t hits;
    km_buffer out;
} rig;

static const km_needles *needles_of(km_lookout *lookout) {
    return KM_OWNER(lookout, rig, lookout)->needles;
}

static void count_hit(km_lookout *lookout, const char *secret) {
    assert_string_equal(secret, "KEY");
    KM_OWNER(lookout, rig, lookout)->hits++;
}

static KM_RESULT collect(void *owner, km_slice clean, km_error *err) {
    (void)err;
    km_buffer_add(&((rig *)owner)->out, clean);
    return KM_OK;
}

static rig rig_for(const char *key) {
    km_secret *real = NULL;
    km_error err;
    assert_false(km_failed(km_secret_new(km_slice_of(key), &real, &err)));
    rig made = {.lookout = {needles_of, count_hit},
                .needles = km_needles_new(),
                .fake = km_fake_make(&(km_seed){{7}}, "KEY", km_secret_describe(real))};
    km_needles_add(made.needles, "KEY", real, km_slice_of(made.fake));
    km_needles_seal(made.needles);
    km_secret_free(real);
    return made;
}

static void rig_drop(rig *used) {
    km_needles_free(used->needles);
    free(used->fake);
    km_buffer_drop(&used->out);
}

static km_scanner scanner_of(rig *with, km_fit fit) {
    km_buffer_clear(&with->out);
    with->hits = 0;
    return (km_scanner){.lookout = &with->lookout, .fit = fit, .emit = collect, .owner = with};
}

static bool give(km_reader *reader, km_slice piece) {
    km_error err;
    while (piece.len > 0 || reader->has_more)
        if (km_failed(reader->ops->take(reader, &piece, &err)))
            return false;
    return true;
}

/* First the bytes up to `cut`, then the rest as `split` says. Frees the reader. False if it failed. */
static bool read_all(km_reader *reader, km_slice body, size_t cut, rig_split split) {
    km_error err;
    bool is_sound = give(reader, km_slice_take(body, cut));
    for (km_slice rest = km_slice_skip(body, cut); is_sound && rest.len > 0;)
        is_sound = give(reader, rig_take_piece(&split, &rest));
    is_sound = is_sound && !km_failed(reader->ops->end(reader, &err));
    reader->ops->free(reader);
    return is_sound;
}

typedef void encoder(km_slice text, km_buffer *out);

static void as_is(km_slice text, km_buffer *out) {
    km_buffer_add(out, text);
}

static void escape_some(km_slice text, const char *chosen, const char *format, km_buffer *out) {
    for (size_t i = 0; i < text.len; i++)
        if (chosen == NULL || strchr(chosen, text.ptr[i]) != NULL)
            km_buffer_format(out,
                             format[0] == '%'   ? "%%%02x"
                             : format[1] == 'u' ? "\\u%04X"
                                                : "\\%c",
                             (uint8_t)text.ptr[i]);
        else
            km_buffer_add_byte(out, text.ptr[i]);
}

static void percent(km_slice text, km_buffer *out) {
    escape_some(text, "+/= \"\\%&:", "%", out);
}

static void percent_all(km_slice text, km_buffer *out) {
    escape_some(text, NULL, "%", out);
}

static void json(km_slice text, km_buffer *out) {
    escape_some(text, "\"\\/", "\\c", out);
}

static void json_all(km_slice text, km_buffer *out) {
    escape_some(text, NULL, "\\u", out);
}

/* The tests' own way back, for texts in which the fake may be spelt with other escapes than the key was. */
static void unescape(km_slice text, char introducer, km_buffer *out) {
    for (size_t i = 0; i < text.len; i++) {
        size_t digits = text.ptr[i] != introducer ? 0 : introducer == '%' ? 2 : text.ptr[++i] == 'u' ? 4 : 0;
        char hex[5] = {0};
        memcpy(hex, text.ptr + i + 1, digits);
        km_buffer_add_byte(out, (char)(digits > 0 ? strtol(hex, NULL, 16) : text.ptr[i]));
        i += digits;
    }
}

static void undo(encoder *encode, km_buffer *text) {
    km_buffer plain = {0};
    km_slice coded = km_buffer_slice(text);
    if (encode == km_base64_encode || encode == km_base64url_encode) {
        for (size_t i = 0; i < coded.len; i++)
            text->data[text->start + i] = (char)(coded.ptr[i] == '-'   ? '+'
                                                 : coded.ptr[i] == '_' ? '/'
                                                                       : coded.ptr[i]);
        assert_true(km_base64_decode(coded, &plain));
    } else if (encode == as_is) {
        as_is(coded, &plain);
    } else {
        unescape(coded, encode == percent || encode == percent_all ? '%' : '\\', &plain);
    }
    km_buffer_drop(text);
    *text = plain;
}

static encoder *const layers[][3] = {{as_is, as_is, as_is},
                                     {percent, as_is, as_is},
                                     {percent_all, as_is, as_is},
                                     {json, as_is, as_is},
                                     {json_all, as_is, as_is},
                                     {percent, percent, as_is},
                                     {percent, json_all, as_is},
                                     {json, percent, as_is},
                                     {json, json, as_is},
                                     {km_base64_encode, as_is, as_is},
                                     {km_base64url_encode, as_is, as_is},
                                     {km_base64_encode, percent, as_is},
                                     {km_base64_encode, json, as_is},
                                     {km_base64_encode, percent_all, percent},
                                     {km_base64url_encode, json_all, json}};

static km_buffer encode_all(encoder *const *stack, km_slice text) {
    km_buffer coded = {0};
    km_buffer_add(&coded, text);
    for (size_t i = 0; i < 3; i++) {
        km_buffer next = {0};
        stack[i](km_buffer_slice(&coded), &next);
        km_buffer_drop(&coded);
        coded = next;
    }
    return coded;
}

static void add_noise(uint64_t *seed, size_t len, km_buffer *out) {
    static const char alphabet[] = "abcXYZ019 \"\\/%+=-_:{}?~>u";
    for (size_t i = 0; i < len; i++)
        km_buffer_add_byte(out, alphabet[rig_random(seed, sizeof alphabet - 1)]);
}

static km_buffer text_with(const char *key, uint64_t seed, size_t before, size_t after) {
    km_buffer text = {0};
    add_noise(&seed, before, &text);
    km_buffer_add_text(&text, key);
    add_noise(&seed, after, &text);
    return text;
}

static void assert_scrubbed(rig *with, encoder *const *stack, km_slice wanted) {
    for (size_t i = 3; i > 0; i--)
        undo(stack[i - 1], &with->out);
    if (!km_slice_eq(km_buffer_slice(&with->out), wanted) || with->hits != 1)
        fail_msg("%zu hits gave %s, not %.*s", with->hits, km_buffer_text(&with->out), KM_SLICE_ARGS(wanted));
}

static const char *const keys[] = {
    "sk-ant-api03-made-up-0123456789abcdefghijklmn", "ghp_madeUp0123456789abcdefghijklmnopqrst",
    "made/up+Key/0123456789abcdefghij+/xy==", "a made-up \"pass\\word\" of ~100% ?~?>?~"};

static void a_key_is_replaced_in_every_encoding_at_every_split(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (size_t k = 0; k < KM_COUNT(keys); k++) {
        KM_AUTO(rig_drop) rig with = rig_for(keys[k]);
        for (size_t round = 0; round < KM_COUNT(layers) * 6; round++) {
            encoder *const *stack = layers[round / 6];
            size_t before = round % 6 < 3 ? round % 6 : 3 * rig_random(&seed, 9) + round % 3;
            size_t after = rig_random(&seed, 2) * rig_random(&seed, 9);
            KM_AUTO(km_buffer_drop) km_buffer text = text_with(keys[k], seed, before, after);
            KM_AUTO(km_buffer_drop) km_buffer wanted = text_with(with.fake, seed, before, after);
            KM_AUTO(km_buffer_drop) km_buffer body = encode_all(stack, km_buffer_slice(&text));
            for (size_t cut = 0; cut <= km_buffer_len(&body); cut++) {
                rig_split split = {seed + cut, cut % 4 == 0 ? cut / 4 : 0};
                assert_true(read_all(km_reader_plain(scanner_of(&with, KM_FIT_ANY), KM_FRAMING_NONE),
                                     km_buffer_slice(&body), cut, split));
                assert_scrubbed(&with, stack, km_buffer_slice(&wanted));
            }
        }
    }
}

/* Here the doubtful tail is at its bound, and the seam between pieces is crossed in several steps. */
static void a_key_is_replaced_anywhere_in_a_long_unbroken_text(void **state) {
    (void)state;
    uint64_t seed = 11;
    for (size_t round = 0; round < KM_COUNT(layers) * 12; round++) {
        const char *key = keys[round % KM_COUNT(keys)];
        encoder *const *stack = layers[round / 12];
        KM_AUTO(rig_drop) rig with = rig_for(key);
        size_t before = rig_random(&seed, 6000);
        KM_AUTO(km_buffer_drop) km_buffer text = text_with(key, seed, before, 6000 - before);
        KM_AUTO(km_buffer_drop) km_buffer wanted = text_with(with.fake, seed, before, 6000 - before);
        KM_AUTO(km_buffer_drop) km_buffer body = encode_all(stack, km_buffer_slice(&text));
        rig_split split = {seed, (size_t)30 << round % 3 * 4};
        assert_true(read_all(km_reader_plain(scanner_of(&with, KM_FIT_ANY), KM_FRAMING_NONE),
                             km_buffer_slice(&body), 0, split));
        assert_scrubbed(&with, stack, km_buffer_slice(&wanted));
    }
}

static void a_fixed_length_is_kept_or_nothing_of_the_key_comes_out(void **state) {
    (void)state;
    KM_AUTO(rig_drop) rig with = rig_for(keys[2]);
    for (size_t i = 0; i < KM_COUNT(layers); i++) {
        KM_AUTO(km_buffer_drop) km_buffer body = encode_all(layers[i], km_slice_of(keys[2]));
        bool has_short_escape = layers[i][0] == json || layers[i][1] == json || layers[i][2] == json;
        if (read_all(km_reader_plain(scanner_of(&with, KM_FIT_LENGTH), KM_FRAMING_NONE),
                     km_buffer_slice(&body), 0, (rig_split){i, 3})) {
            assert_int_equal(km_buffer_len(&with.out), km_buffer_len(&body));
            assert_scrubbed(&with, layers[i], km_slice_of(with.fake));
        } else {
            assert_true(has_short_escape || layers[i][1] != as_is);
            assert_int_equal(km_buffer_len(&with.out), 0);
        }
    }
}

static void a_short_key_gets_its_longer_fake_without_shifting_the_base64_after_it(void **state) {
    (void)state;
    const char *const shorts[] = {"hunter22", "hunter222", "hunter2222"};
    for (size_t round = 0; round < 3 * 3 * 2; round++) {
        KM_AUTO(rig_drop) rig with = rig_for(shorts[round % 3]);
        const char *after = round < 9 ? "" : ":x-oauth-basic";
        KM_AUTO(km_free_drop)
        char *text = km_format("%.*s%s%s", (int)(round / 3 % 3), "u:", shorts[round % 3], after);
        KM_AUTO(km_buffer_drop) km_buffer body = encode_all(layers[9], km_slice_of(text));
        assert_true(read_all(km_reader_plain(scanner_of(&with, KM_FIT_ANY), KM_FRAMING_NONE),
                             km_buffer_slice(&body), 0, (rig_split){0}));
        assert_int_equal(km_buffer_len(&with.out) % 4, 0);
        undo(km_base64_encode, &with.out);
        km_slice plain = km_buffer_slice(&with.out);
        assert_true(km_slice_starts(km_slice_skip(plain, round / 3 % 3), km_slice_of(with.fake)));
        assert_true(km_slice_ends(plain, km_slice_of(round < 9 ? with.fake : after)));
    }
}

static void what_is_held_back_does_not_depend_on_the_key(void **state) {
    (void)state;
    KM_AUTO(rig_drop) rig with = rig_for(keys[0]);
    const char *const tails[] = {"sk-ant-api03-made", "sk-ant-api03-XXXX", "00000000000000000"};
    for (size_t i = 0; i < KM_COUNT(tails); i++) {
        KM_AUTO(km_free_drop) char *text = km_format("data: %s", tails[i]);
        km_reader *reader = km_reader_plain(scanner_of(&with, KM_FIT_ANY), KM_FRAMING_NONE);
        assert_true(give(reader, km_slice_of(text)));
        assert_string_equal(km_buffer_text(&with.out), "data: ");
        assert_true(give(reader, KM_SLICE("\n\n")));
        assert_int_equal(km_buffer_len(&with.out), strlen(text) + 2);
        reader->ops->free(reader);
    }
}

/* Each search goes through all that is held, so one for each byte would starve the loop. */
static void an_unbroken_text_in_single_bytes_is_searched_in_batches_and_held_within_bounds(void **state) {
    (void)state;
    KM_AUTO(rig_drop) rig with = rig_for(keys[0]);
    km_reader *reader = km_reader_plain(scanner_of(&with, KM_FIT_ANY), KM_FRAMING_NONE);
    size_t batches = 0;
    for (size_t given = 1; given <= 20000; given++) {
        size_t passed = km_buffer_len(&with.out);
        assert_true(give(reader, KM_SLICE("x")));
        batches += km_buffer_len(&with.out) > passed;
        assert_in_range(given - km_buffer_len(&with.out), 1, 15 * strlen(keys[0]) + 80);
    }
    assert_in_range(batches, 1, 20000 / strlen(keys[0]));
    reader->ops->free(reader);
}

static km_buffer compress_with(km_coding coding, km_slice text) {
    km_buffer packed = {0};
    uLongf len = compressBound(text.len) + ZSTD_compressBound(text.len);
    char *room = km_buffer_reserve(&packed, len);
    if (coding == KM_CODING_ZSTD)
        len = ZSTD_compress(room, len, text.ptr, text.len, 1);
    else
        assert_int_equal(compress((Bytef *)room, &len, (const Bytef *)text.ptr, text.len), Z_OK);
    km_buffer_commit(&packed, len);
    return packed;
}

/* All that a client could make of the start of a stream. */
static size_t decodable_len(km_coding coding, km_slice start) {
    km_decoder *decoder = km_decoder_new(coding);
    char piece[4096];
    size_t total = 0;
    km_error err;
    for (size_t produced = 1; produced > 0 || start.len > 0; total += produced)
        assert_false(km_failed(km_decode(decoder, &start, piece, sizeof piece, &produced, &err)));
    km_decoder_free(decoder);
    return total;
}

static void a_compressed_body_is_decoded_or_stops_short_of_the_key(void **state) {
    (void)state;
    uint64_t seed = 17;
    KM_AUTO(rig_drop) rig with = rig_for(keys[0]);
    for (size_t round = 0; round < 24; round++) {
        km_coding coding = round % 2 == 0 ? KM_CODING_DEFLATE : KM_CODING_ZSTD;
        size_t before = rig_random(&seed, round < 16 ? 3000 : 400000);
        rig_split split = {seed, round < 8 ? 2 : 5000};
        KM_AUTO(km_buffer_drop) km_buffer text = text_with(keys[0], seed, before, 2000);
        KM_AUTO(km_buffer_drop) km_buffer wanted = text_with(with.fake, seed, before, 2000);
        KM_AUTO(km_buffer_drop) km_buffer body = compress_with(coding, km_buffer_slice(&text));
        assert_true(read_all(km_reader_decoding(scanner_of(&with, KM_FIT_ANY), coding),
                             km_buffer_slice(&body), 0, split));
        assert_scrubbed(&with, layers[0], km_buffer_slice(&wanted));

        assert_false(read_all(km_reader_ahead(scanner_of(&with, KM_FIT_LENGTH), coding),
                              km_buffer_slice(&body), 0, split));
        assert_true(with.hits == 1 && decodable_len(coding, km_buffer_slice(&with.out)) <= before);

        KM_AUTO(km_buffer_drop) km_buffer clean = compress_with(coding, km_buffer_slice(&wanted));
        assert_true(read_all(km_reader_ahead(scanner_of(&with, KM_FIT_LENGTH), coding),
                             km_buffer_slice(&clean), 0, split));
        assert_true(km_slice_eq(km_buffer_slice(&with.out), km_buffer_slice(&clean)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_replaced_in_every_encoding_at_every_split),
        cmocka_unit_test(a_key_is_replaced_anywhere_in_a_long_unbroken_text),
        cmocka_unit_test(a_fixed_length_is_kept_or_nothing_of_the_key_comes_out),
        cmocka_unit_test(a_short_key_gets_its_longer_fake_without_shifting_the_base64_after_it),
        cmocka_unit_test(what_is_held_back_does_not_depend_on_the_key),
        cmocka_unit_test(an_unbroken_text_in_single_bytes_is_searched_in_batches_and_held_within_bounds),
        cmocka_unit_test(a_compressed_body_is_decoded_or_stops_short_of_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

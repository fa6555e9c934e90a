/* .env and JSON key files: a key that is read is cut out, and one that is saved is read back. */
#include "proxy/keeper/key_text.h"
#include "proxy/keeper/stencil.h"
#include "tests/fuzz/fuzz.h"

#define NEW_KEY KM_SLICE("n$w #key")

static void check_encoding(km_slice saved, km_slice text) {
    KM_AUTO(km_buffer_drop) km_buffer again = {0};
    km_encoding_encode(km_encoding_of(saved), text, &again);
    REQUIRE(km_slice_eq(km_buffer_slice(&again), saved));
}

static void check_saving(const km_source *source, km_slice saved) {
    KM_AUTO(km_buffer_drop) km_buffer changed = {0};
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    km_error err;
    if (km_failed(km_key_text_replace(source, saved, NEW_KEY, &changed, &err)))
        return;
    REQUIRE(!km_failed(km_key_text_read(source, km_buffer_slice(&changed), &reading, &err)));
    REQUIRE(reading.values[0] != NULL && km_secret_is_in(reading.values[0], NEW_KEY));
}

static void check_cutting(const km_source *source, km_slice text, const km_secret *key) {
    KM_AUTO(km_stencil_drop)
    km_stencil stencil = {.policy = &(km_policy){0},
                          .task = &(km_task){0},
                          .text = text,
                          .is_json = source->kind == KM_SOURCE_JSON};
    KM_AUTO(km_buffer_drop) km_buffer packed = {0};
    km_error err;
    REQUIRE(!km_failed(km_stencil_cut_source(&stencil, &(km_secret_spec){.name = "K"}, source, &err)));
    REQUIRE(stencil.hole_count > 0);
    km_stencil_pack(&stencil, &packed);
    bool is_long = km_secret_describe(key).len >= KM_STENCIL_MIN_COPY_BYTES;
    for (km_slice rest = km_buffer_slice(&packed), piece; km_piece_next(&rest, &piece);)
        REQUIRE(!is_long || !km_secret_is_in(key, piece));
}

static void check_as(km_source_kind kind, const char *item, km_slice saved) {
    km_source source = {.kind = kind, .items = {(char **)&item, 1}, .named_count = 1, .key_count = 1};
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_error err;
    if (km_failed(km_key_text_read(&source, saved, &reading, &err)) || reading.values[0] == NULL)
        return;
    REQUIRE(!km_failed(km_encoding_decode(saved, &text, &err)));
    check_encoding(saved, km_buffer_slice(&text));
    check_saving(&source, saved);
    check_cutting(&source, km_buffer_slice(&text), reading.values[0]);
}

static void check(km_slice input) {
    check_as(KM_SOURCE_DOTENV, "K", input);
    check_as(KM_SOURCE_JSON, "/a/0/k", input);
}

FUZZ(check)

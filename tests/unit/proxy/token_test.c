#include "base/file.h"
#include "base/memory.h"
#include "ca/folder.h"
#include "proxy/gateway/token.h"
#include "tests/unit/base/rig.h"

#define SAMPLE "tests/samples/ca-v1/"
enum { ISSUED_S = 1798203345 };

static km_token_keys *keys;
static km_buffer file;
static km_slice text;

static int read_sample(void **state) {
    (void)state;
    KM_AUTO(km_ca_files_drop) km_ca_files files = {0};
    KM_AUTO(km_lasting_ca_drop) km_lasting_ca *ca = NULL;
    km_error err;
    bool has_failed = km_failed(km_file_read(SAMPLE "ca.pem", "it", KM_MIB(1), &files.certificate, &err)) ||
                      km_failed(km_file_read(SAMPLE "ca.key", "it", KM_MIB(1), &files.key, &err)) ||
                      km_failed(km_file_read(SAMPLE "token.txt", "it", KM_MIB(1), &file, &err)) ||
                      km_failed(km_lasting_ca_parse(SAMPLE, km_buffer_slice(&files.certificate),
                                                    km_buffer_slice(&files.key), ISSUED_S, &ca, &err)) ||
                      km_failed(km_token_keys_new(ca, &keys, &err));
    text = km_slice_trim(km_buffer_slice(&file));
    return has_failed ? -1 : 0;
}

static int drop_sample(void **state) {
    (void)state;
    km_token_keys_free(keys);
    km_buffer_drop(&file);
    return 0;
}

static bool opens(km_slice candidate) {
    KM_AUTO(km_token_drop) km_token token = {0};
    km_error err;
    return !km_failed(km_token_open(keys, candidate, &token, &err));
}

/* Replicas of two versions serve one token during an upgrade. */
TEST(the_released_sample_keeps_its_meaning_and_its_fake) {
    KM_AUTO(km_token_drop) km_token token = {0};
    km_error err;
    assert_false(km_failed(km_token_open(keys, text, &token, &err)));
    assert_string_equal(km_token_id_of(&token).text, "57f000d06b0df4f5");
    assert_string_equal(token.task, "review");
    assert_string_equal(token.tool, "fetch");
    assert_int_equal(token.expires_ms, UINT64_C(1798206945778));
    assert_int_equal(token.issuer, 0);

    km_secret_shape shape;
    km_prefix room;
    assert_false(km_shapes_find(km_buffer_slice(&token.shapes), "OTHER", &shape, &room));
    assert_true(km_shapes_find(km_buffer_slice(&token.shapes), "KEY", &shape, &room));
    km_seed seed = km_token_seed(keys, text);
    KM_AUTO(km_free_drop) char *fake = km_fake_make(&seed, "KEY", shape);
    assert_string_equal(fake, "ghp_SVnegN9ONt2yUIenzBapcl3wYe66KZakppTR");

    KM_AUTO(km_buffer_drop) km_buffer again = {0};
    assert_false(km_failed(km_token_seal(keys, &token, &again, &err)));
    assert_true(km_slice_eq(km_buffer_slice(&again), text));
}

TEST(no_other_text_opens) {
    KM_AUTO(km_free_drop) char *changed = km_slice_dup(text);
    for (size_t at = 0; at < text.len; at++) {
        assert_false(opens(km_slice_take(text, at)));
        for (int byte = 0; byte < 128; byte++) {
            changed[at] = (char)byte;
            assert_int_equal(opens((km_slice){changed, text.len}), changed[at] == text.ptr[at]);
        }
        changed[at] = text.ptr[at];
    }
    assert_false(opens(km_buffer_slice(&file)));
}

TEST(one_that_no_door_would_take_is_not_issued) {
    KM_AUTO(km_token_drop) km_token token = {.task = "t"};
    KM_AUTO(km_buffer_drop) km_buffer sealed = {0};
    for (size_t i = 0; i < KM_TOKEN_MAX_BYTES / 8; i++)
        km_shapes_add(&token.shapes, "KEY", KM_PLAIN_SHAPE);
    km_error err;
    assert_int_equal(km_token_seal(keys, &token, &sealed, &err).code, KM_E_USAGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_released_sample_keeps_its_meaning_and_its_fake),
        cmocka_unit_test(no_other_text_opens),
        cmocka_unit_test(one_that_no_door_would_take_is_not_issued),
    };
    return cmocka_run_group_tests(tests, read_sample, drop_sample);
}

#include "proxy/wire/sniff.h"
#include "tests/unit/proxy/split.h"

/* As a connection does: looks again with each piece until it knows. */
static km_sniffed sniff_in_pieces(km_slice bytes, rig_split split) {
    km_sniffed answer = KM_SNIFF_MORE;
    for (km_slice rest = bytes; answer == KM_SNIFF_MORE && rest.len > 0;) {
        rig_take_piece(&split, &rest);
        answer = km_sniff(km_slice_take(bytes, bytes.len - rest.len));
    }
    return answer;
}

static const struct {
    km_slice bytes;
    km_sniffed protocol;
} openings[] = {
    {KM_SLICE_INIT("\x16\x03\x01\x02\x00"), KM_SNIFF_TLS},
    {KM_SLICE_INIT("GET / HTTP/1.1\r\n"), KM_SNIFF_HTTP1},
    {KM_SLICE_INIT("M-SEARCH * HTTP/1.1\r\n"), KM_SNIFF_HTTP1},
    {KM_SLICE_INIT("PROPFIND / HTTP/1.1\r\n"), KM_SNIFF_HTTP1},
    {KM_SLICE_INIT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), KM_SNIFF_HTTP2},
    {KM_SLICE_INIT("SSH-2.0-client\r\n"), KM_SNIFF_OTHER},
    {KM_SLICE_INIT("\0\0\0\x08\x04\xd2\x16\x2f"), KM_SNIFF_OTHER}, /* PostgreSQL */
    {KM_SLICE_INIT("\x16\x02"), KM_SNIFF_OTHER},
    {KM_SLICE_INIT(" GET /"), KM_SNIFF_OTHER},
    {KM_SLICE_INIT("ABCDEFGHIJKLMNOPQRSTUVWXYZ /"), KM_SNIFF_OTHER},
    {KM_SLICE_INIT("GET"), KM_SNIFF_MORE},
};

TEST(each_protocol_is_told_in_any_split) {
    for (size_t i = 0; i < KM_COUNT(openings); i++)
        for (size_t max_len = 0; max_len < 30; max_len++)
            assert_int_equal(sniff_in_pieces(openings[i].bytes, (rig_split){i, max_len}),
                             openings[i].protocol);
}

TEST(any_split_of_a_damaged_opening_gives_the_same_answer) {
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        KM_AUTO(km_buffer_drop) km_buffer damaged = {0};
        char byte = (char)rig_random(&seed, 256);
        rig_add_damaged(&seed, RIG_PICK(&seed, openings).bytes, byte, &damaged);
        km_slice bytes = km_buffer_slice(&damaged);
        assert_int_equal(sniff_in_pieces(bytes, (rig_split){seed, 4}), km_sniff(bytes));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_protocol_is_told_in_any_split),
        cmocka_unit_test(any_split_of_a_damaged_opening_gives_the_same_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

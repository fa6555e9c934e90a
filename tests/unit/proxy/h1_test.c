#include "tests/unit/proxy/transcript.h"

enum { ROUNDS = 400, SPLITS = 8 };

#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

typedef struct {
    const char *read, *written;
} passage;

static const passage requests[] = {
    {"GET /a?b HTTP/1.1\r\nhost:a.test\r\nA:  b \r\nEmpty:\r\n\r\n",
     "GET /a?b HTTP/1.1\r\nHost: a.test\r\nA: b\r\nEmpty: \r\n\r\n"},
    {"\r\nGET http://a.test/b HTTP/1.1\r\nHost: a.test\r\nConnection: hop\r\nHop: 1\r\n\r\n",
     "GET /b HTTP/1.1\r\nHost: a.test\r\n\r\n"},
    {POST "Content-Length: 018\r\n\r\nGET / HTTP/1.1\r\n\r\n",
     POST "Content-Length: 18\r\n\r\nGET / HTTP/1.1\r\n\r\n"},
    {POST CHUNKED "2;x=y\r\nab\r\n03\r\n0\r\n\r\n0\r\nSum: 1\r\n\r\n",
     POST CHUNKED "5\r\nab0\r\n\r\n0\r\nSum: 1\r\n\r\n"},
};

static const passage responses[] = {
    {"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"},
    {"HTTP/1.1 204\r\nKeep-Alive: timeout=5\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n"},
    {"HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n", "HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n"},
    {"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi",
     OK "Content-Length: 2\r\n\r\nhi"},
    {OK CHUNKED "A\r\n0123456789\r\n1\r\n!\r\n0\r\n\r\n", OK CHUNKED "b\r\n0123456789!\r\n0\r\n\r\n"},
};

/* Returns what any split gives, to be dropped. */
static transcript read_every_way(km_slice input, bool is_of_responses, uint64_t seed) {
    transcript whole = {.is_of_responses = is_of_responses};
    transcript_read(&whole, input, (rig_split){0});
    for (size_t i = 0; i < SPLITS; i++) {
        KM_AUTO(transcript_drop) transcript split = {.is_of_responses = is_of_responses};
        transcript_read(&split, input, (rig_split){seed, (size_t)1 << i});
        if (!transcript_eq(&whole, &split))
            fail_msg("pieces of up to %d bytes change the reading of:\n%.*s", 1 << i, KM_SLICE_ARGS(input));
    }
    return whole;
}

static void check_random_streams(const passage *passages, size_t count, bool is_of_responses) {
    uint64_t seed = 1;
    for (size_t round = 0; round < ROUNDS; round++) {
        KM_AUTO(km_buffer_drop) km_buffer input = {0};
        KM_AUTO(km_buffer_drop) km_buffer expected = {0};
        for (size_t left = 1 + rig_random(&seed, 4); left > 0; left--) {
            const passage *next = &passages[rig_random(&seed, count)];
            km_buffer_add_text(&input, next->read);
            km_buffer_add_text(&expected, next->written);
        }
        KM_AUTO(transcript_drop)
        transcript sound = read_every_way(km_buffer_slice(&input), is_of_responses, seed);
        assert_slice(km_buffer_slice(&sound.written), km_buffer_text(&expected));

        static const char damage[] = "\r\n\t :;,0a\x7f\x80";
        KM_AUTO(km_buffer_drop) km_buffer damaged = {0};
        rig_add_damaged(&seed, km_buffer_slice(&input), RIG_PICK(&seed, damage), &damaged);
        transcript any = read_every_way(km_buffer_slice(&damaged), is_of_responses, seed);
        transcript_drop(&any);
    }
}

TEST(any_split_of_requests_reads_the_same_even_when_damaged) {
    check_random_streams(requests, KM_COUNT(requests), false);
}

TEST(any_split_of_responses_reads_the_same_even_when_damaged) {
    check_random_streams(responses, KM_COUNT(responses), true);
}

TEST(a_response_with_no_framing_lasts_until_the_close) {
    KM_AUTO(transcript_drop) transcript got = read_every_way(KM_SLICE(OK "\r\n" OK "\r\n"), true, 1);
    assert_int_equal(got.head_count, 1);
    assert_slice(km_buffer_slice(&got.written), OK "Connection: close\r\n\r\n" OK "\r\n");
}

TEST(no_split_gets_an_ambiguous_request_through) {
    static const char *const ambiguous[] = {
        POST "Content-Length: 5\r\n" CHUNKED "0\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
        POST "Content-Length: +1\r\n\r\na",
        POST "Content-Length : 1\r\n\r\na",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        POST "A: b\r\n c\r\n\r\n",
        POST "A: b\nC: d\r\n\r\n",
        POST "A: b\rC: d\r\n\r\n",
        POST "Host: b.test\r\n\r\n",
        POST CHUNKED "1\r\nab\r\n0\r\n\r\n",
        "POST / HTTP/1.0\r\n" CHUNKED "0\r\n\r\n",
        "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
    };
    for (size_t i = 0; i < KM_COUNT(ambiguous); i++) {
        KM_AUTO(transcript_drop) transcript got = read_every_way(km_slice_of(ambiguous[i]), false, i);
        if (got.fault.code == KM_E_NONE || got.message_count > 0)
            fail_msg("not refused:\n%s", ambiguous[i]);
    }
}

TEST(the_limit_on_a_heads_bytes_is_exact_in_any_split) {
    for (size_t excess = 0; excess <= 1; excess++) {
        KM_AUTO(km_buffer_drop) km_buffer head = {0};
        int digits = (int)(KM_HEAD_MAX_BYTES + excess - strlen(POST "A: \r\n\r\n"));
        km_buffer_format(&head, POST "A: %0*d\r\n\r\n", digits, 0);
        KM_AUTO(transcript_drop) transcript got = read_every_way(km_buffer_slice(&head), false, 1);
        assert_int_equal(got.fault.code, excess > 0 ? KM_E_HEAD_TOO_LARGE : KM_E_NONE);
        assert_int_equal(got.message_count, 1 - excess);
    }
}

TEST(the_limit_on_fields_is_exact_in_any_split) {
    for (size_t excess = 0; excess <= 1; excess++) {
        KM_AUTO(km_buffer_drop) km_buffer head = {0};
        km_buffer_add_text(&head, POST);
        for (size_t count = 1; count < KM_HEAD_MAX_FIELDS + excess; count++)
            km_buffer_add_text(&head, "A: b\r\n");
        km_buffer_add_text(&head, "\r\n");
        KM_AUTO(transcript_drop) transcript got = read_every_way(km_buffer_slice(&head), false, 1);
        assert_int_equal(got.fault.code, excess > 0 ? KM_E_HEAD_TOO_LARGE : KM_E_NONE);
        assert_int_equal(got.message_count, 1 - excess);
    }
}

TEST(a_control_byte_is_found_at_any_place_in_a_value) {
    char value[50];
    for (size_t len = 1; len <= sizeof value; len++)
        for (size_t at = 0; at < len; at++)
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                memset(value, 'x', sizeof value);
                value[at] = (char)byte;
                assert_int_equal(km_has_control_byte((km_slice){value, len}), byte < ' ' && byte != '\t');
                assert_false(km_has_control_byte((km_slice){value, at}));
            }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_control_byte_is_found_at_any_place_in_a_value),
        cmocka_unit_test(any_split_of_requests_reads_the_same_even_when_damaged),
        cmocka_unit_test(any_split_of_responses_reads_the_same_even_when_damaged),
        cmocka_unit_test(a_response_with_no_framing_lasts_until_the_close),
        cmocka_unit_test(no_split_gets_an_ambiguous_request_through),
        cmocka_unit_test(the_limit_on_a_heads_bytes_is_exact_in_any_split),
        cmocka_unit_test(the_limit_on_fields_is_exact_in_any_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

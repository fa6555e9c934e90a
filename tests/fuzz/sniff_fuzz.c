/* Protocol sniffing: it makes up its mind soon, once, and never against a request that could be served. */
#include "proxy/wire/sniff.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/proxy/transcript.h"

enum { MAX_UNDECIDED_BYTES = 24 };

static void check(km_slice input) {
    km_sniffed first_answer = KM_SNIFF_MORE;
    for (size_t len = 0; len <= input.len; len++) {
        km_sniffed answer = km_sniff(km_slice_take(input, len));
        REQUIRE(first_answer == KM_SNIFF_MORE || answer == first_answer);
        REQUIRE(answer != KM_SNIFF_MORE || len <= MAX_UNDECIDED_BYTES);
        first_answer = answer;
    }
    REQUIRE((first_answer == KM_SNIFF_TLS) == km_slice_starts(input, KM_SLICE("\x16\x03")));

    KM_AUTO(transcript_drop) transcript read = {0};
    transcript_read(&read, input, (rig_split){0});
    /* llhttp skips empty lines, which are only to be expected between requests. */
    if (read.head_count > 0 && input.ptr[0] != '\r')
        REQUIRE(first_answer == KM_SNIFF_HTTP1);
}

FUZZ(check)

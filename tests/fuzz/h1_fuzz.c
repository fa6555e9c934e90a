/* HTTP/1 as it crosses the proxy: read, given its real keys, and written out afresh.
 * The first byte's low bits say whether the rest is responses, and whether they answer HEAD. */
#include "base/memory.h"
#include "proxy/secrets/base64.h"
#include "proxy/secrets/swap.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/http_checks.h"
#include "tests/unit/proxy/transcript.h"

#define FAKE KM_SLICE("FAKE")
#define REAL KM_SLICE("the-real-key")

static bool has_unforwarded_request; /* one that the exchange refuses, or completes, before it is written */

static const km_keyring *keyring(void) {
    static const km_secret_spec spec = {.name = "KEY"};
    static km_key key = {.spec = &spec};
    static km_key *keys[] = {&key};
    static const km_keyring ring = {.keys = keys, .count = 1};
    km_error err;
    key.fake = FAKE;
    REQUIRE(key.real != NULL || !km_failed(km_secret_new(REAL, &key.real, &err)));
    return &ring;
}

static bool is_swapped(km_slice before, km_slice after) {
    return km_slice_eq(after, km_slice_eq(before, FAKE) ? REAL : before);
}

static void check_basic(km_slice token_before, km_slice token_after) {
    KM_AUTO(km_buffer_drop) km_buffer pair_before = {0};
    KM_AUTO(km_buffer_drop) km_buffer pair_after = {0};
    REQUIRE(km_base64_decode(token_before, &pair_before) && km_base64_decode(token_after, &pair_after));
    km_slice before = km_buffer_slice(&pair_before);
    km_slice after = km_buffer_slice(&pair_after);
    REQUIRE(is_swapped(km_slice_cut(&before, ':'), km_slice_cut(&after, ':')) && is_swapped(before, after));
}

/* A real key takes the place of a whole token, user or password, and nothing else changes. */
static void check_credential(km_slice before, km_slice after) {
    km_slice first_before = km_slice_word(&before);
    km_slice first_after = km_slice_word(&after);
    before = km_slice_trim(before);
    after = km_slice_trim(after);
    if (before.len == 0) {
        REQUIRE(km_slice_eq(first_before, FAKE) && km_slice_eq(first_after, REAL) && after.len == 0);
        return;
    }
    REQUIRE(km_slice_eq(first_before, first_after));
    if (km_slice_eq(before, FAKE)) {
        REQUIRE(km_slice_eq(after, REAL));
        return;
    }
    REQUIRE(km_slice_eq_nocase(first_before, KM_SLICE("basic")));
    check_basic(before, after);
}

static void check_swap(km_fields fields) {
    static km_swapped space;
    km_swap swap;
    km_error err;
    km_head request = {.fields = fields};
    if (km_failed(km_swap_find(keyring(), &request, &swap, &err))) {
        REQUIRE(fields.count > KM_SWAP_MAX_CREDENTIALS);
        return;
    }
    km_swap_apply(keyring(), &swap, &request, &space);
    km_fields swapped = request.fields;
    REQUIRE(swapped.count == fields.count && swap.key_count == (swap.field_count > 0));
    require_safe_fields(swapped);
    for (size_t i = 0; i < fields.count; i++) {
        const km_field *before = &fields.items[i];
        const km_field *after = &swapped.items[i];
        REQUIRE(km_slice_eq(before->name, after->name));
        REQUIRE(after->is_sensitive == !km_slice_eq(before->value, after->value));
        if (after->is_sensitive) {
            REQUIRE(is_among(after->name,
                             KM_SLICE("authorization x-api-key api-key x-goog-api-key private-token")));
            check_credential(before->value, after->value);
        }
    }
    km_swapped_drop(&space);
}

static void inspect(const km_head *head, km_fields trailers) {
    require_safe_head(head);
    require_safe_fields(trailers);
    if (head->status != 0)
        return;
    check_swap(head->fields);
    has_unforwarded_request |=
        head->authority.len == 0 || km_slice_eq(head->method, KM_SLICE("CONNECT")) ||
        !(km_slice_starts(head->target, KM_SLICE("/")) || km_slice_eq(head->target, KM_SLICE("*")));
}

static void check(km_slice input) {
    uint8_t kind = fuzz_take_byte(&input);
    transcript blank = {.is_of_responses = (kind & 1) != 0, .answers_head = (kind & 2) != 0};
    KM_AUTO(transcript_drop) transcript whole = blank;
    KM_AUTO(transcript_drop) transcript split = blank;
    KM_AUTO(transcript_drop) transcript again = blank;
    has_unforwarded_request = false;
    whole.inspect = inspect;
    transcript_read(&whole, input, (rig_split){0});
    transcript_read(&split, input, (rig_split){fuzz_seed_of(input), 1 + (size_t)kind / 4});
    REQUIRE(transcript_eq(&whole, &split));

    transcript_read(&again, km_buffer_slice(&whole.written), (rig_split){0});
    /* The fields that the writer adds can take a head over the limit. */
    if (has_unforwarded_request || again.fault.code == KM_E_HEAD_TOO_LARGE)
        return;
    REQUIRE(again.fault.code == KM_E_NONE && again.head_count == whole.message_count);
    REQUIRE(fuzz_buffers_eq(&again.written, &whole.written));
}

FUZZ(check)

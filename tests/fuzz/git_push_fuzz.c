/* A push's list of refs: any split reads the same, and one that passes is whole and has only sound names. */
#include "rules/git/push.h"
#include "tests/fuzz/fuzz.h"

static km_push_list read_in(km_slice input, size_t piece) {
    km_push_list list = {0};
    for (; input.len > 0; input = km_slice_skip(input, piece))
        km_push_list_read(&list, km_slice_take(input, piece));
    km_push_list_end(&list);
    return list;
}

/* Reads as a lax server might: the ref is what follows a line's second space. */
static void require_same_refs(km_slice input, const km_push_list *list) {
    size_t count = 0;
    for (;;) {
        char prefix[KM_PACKET_PREFIX + 1] = {0};
        REQUIRE(input.len >= KM_PACKET_PREFIX);
        memcpy(prefix, input.ptr, KM_PACKET_PREFIX);
        size_t size = strtoul(prefix, NULL, 16);
        if (size == 0)
            break;
        km_slice line = km_slice_skip(km_slice_take(input, size), KM_PACKET_PREFIX);
        input = km_slice_skip(input, size);
        line = km_slice_cut(&line, '\0');
        if (km_slice_eq(km_slice_word(&line), KM_SLICE("shallow")))
            continue;
        km_slice_word(&line);
        REQUIRE(count < list->refs.count);
        REQUIRE(km_slice_eq(km_slice_trim(line), km_slice_of(list->refs.items[count++])));
    }
    REQUIRE(count == list->refs.count);
}

static void check(km_slice input) {
    KM_AUTO(km_push_list_drop) km_push_list whole = read_in(input, input.len);
    KM_AUTO(km_push_list_drop) km_push_list split = read_in(input, 1 + fuzz_seed_of(input) % 50);
    KM_AUTO(km_buffer_drop) km_buffer reply = {0};
    KM_AUTO(km_buffer_drop) km_buffer split_reply = {0};
    km_push_write_refusal(&whole, KM_SLICE("no"), &reply);
    km_push_write_refusal(&split, KM_SLICE("no"), &split_reply);
    REQUIRE(whole.flaw == split.flaw && fuzz_buffers_eq(&reply, &split_reply));
    REQUIRE((whole.deleted == NULL) == (split.deleted == NULL));
    for (size_t i = 0; i < whole.refs.count; i++)
        REQUIRE(!fuzz_has_control(km_slice_of(whole.refs.items[i])));
    if (whole.flaw == NULL)
        require_same_refs(input, &whole);
}

FUZZ(check)

/* Control messages: their framing, the values that carry bytes, and the facts of an exec. */
#include "base/control/message.h"
#include "proxy/reports/exec_facts.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/proxy/split.h"

static void check_strings(const json_t *value) {
    KM_AUTO(km_strings_drop) km_strings first = {0};
    KM_AUTO(km_strings_drop) km_strings second = {0};
    if (!km_json_to_strings(value, &first))
        return;
    KM_AUTO(km_json_drop) json_t *array = km_json_from_strings(&first);
    REQUIRE(first.count == json_array_size(value));
    REQUIRE(km_json_to_strings(array, &second) && second.count == first.count);
    for (size_t i = 0; i < first.count; i++)
        REQUIRE(strcmp(first.items[i], second.items[i]) == 0);
}

/* The rules index `argv` with what a report says. */
static void check_exec(const json_t *report) {
    KM_AUTO(km_exec_facts_drop) km_exec_facts facts = {0};
    if (!km_exec_facts_read(report, &facts))
        return;
    REQUIRE(facts.script.path == NULL || facts.script_at < facts.argv.count);
    for (size_t i = 0; i < facts.under_count; i++)
        for (size_t j = 0; j < facts.under[i].count; j++)
            REQUIRE(facts.under[i].indexes[j] < facts.argv.count);
}

/* Encodes each message again into `out`. False if the stream was refused. */
static bool relay(km_slice stream, rig_split split, km_buffer *out) {
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    for (;;) {
        KM_AUTO(km_json_drop) json_t *message = NULL;
        km_error err;
        if (km_failed(km_inbox_take(&inbox, &message, &err))) {
            REQUIRE(message == NULL && err.code == KM_E_CONTROL);
            return false;
        }
        if (message != NULL) {
            REQUIRE(json_is_object(message));
            check_strings(json_object_get(message, "argv"));
            check_exec(message);
            km_message_encode(message, out);
        } else if (stream.len > 0) {
            km_buffer_add(&inbox.bytes, rig_take_piece(&split, &stream));
        } else {
            REQUIRE(!km_slice_has(km_buffer_slice(&inbox.bytes), '\n'));
            return true;
        }
    }
}

static void check_framing(km_slice stream) {
    KM_AUTO(km_buffer_drop) km_buffer whole = {0};
    KM_AUTO(km_buffer_drop) km_buffer split = {0};
    KM_AUTO(km_buffer_drop) km_buffer again = {0};
    REQUIRE(relay(stream, (rig_split){0}, &whole) ==
            relay(stream, (rig_split){fuzz_seed_of(stream), 9}, &split));
    REQUIRE(fuzz_buffers_eq(&whole, &split));
    REQUIRE(relay(km_buffer_slice(&whole), (rig_split){0}, &again) && fuzz_buffers_eq(&whole, &again));
}

static void check_any_bytes_arrive(km_slice bytes) {
    KM_AUTO(km_json_drop) json_t *sent = json_pack("{s:o}", "bytes", km_json_from_bytes(bytes));
    KM_AUTO(km_json_drop) json_t *received = NULL;
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    KM_AUTO(km_buffer_drop) km_buffer arrived = {0};
    km_error err;
    km_message_encode(sent, &inbox.bytes);
    REQUIRE(!km_failed(km_inbox_take(&inbox, &received, &err)) && km_buffer_len(&inbox.bytes) == 0);
    REQUIRE(km_json_to_bytes(json_object_get(received, "bytes"), &arrived));
    REQUIRE(km_slice_eq(km_buffer_slice(&arrived), bytes));
}

static void check(km_slice input) {
    check_framing(input);
    check_any_bytes_arrive(input);
}

FUZZ(check)

#include "sandbox/terminal/queries.h"

enum { ENQUIRY = 0x05, ESCAPE = 0x1b };

/* The last bytes of the sequences that move the cursor, erase, scroll, or set colours and character sets. */
#define QUIET_ESCAPES KM_SLICE("()78=>DEM")
#define QUIET_CONTROL_SEQUENCES KM_SLICE("@ABCDEFGHJKLMPXdfmr")

static bool is_parameter(uint8_t byte) {
    return (byte >= '0' && byte <= '9') || byte == ';' || byte == ':';
}

static bool is_c1_control(uint8_t byte) {
    return byte >= 0x80 && byte <= 0x9f;
}

static bool may_ask(km_query_scan *scan, uint8_t byte) {
    km_query_scan before = *scan;
    *scan = byte == ESCAPE ? KM_IN_ESCAPE : byte == 0xc2 ? KM_AFTER_C2 : KM_IN_TEXT;
    if ((before == KM_IN_ESCAPE && byte == '[') || (before == KM_IN_CONTROL_SEQUENCE && is_parameter(byte))) {
        *scan = KM_IN_CONTROL_SEQUENCE;
        return false;
    }
    if (before == KM_IN_ESCAPE)
        return !km_slice_has(QUIET_ESCAPES, (char)byte);
    if (before == KM_IN_CONTROL_SEQUENCE)
        return !km_slice_has(QUIET_CONTROL_SEQUENCES, (char)byte);
    return byte == ENQUIRY || (before == KM_AFTER_C2 && is_c1_control(byte));
}

bool km_query_found(km_query_scan *scan, km_slice output) {
    bool is_found = false;
    for (size_t i = 0; i < output.len; i++)
        is_found |= may_ask(scan, (uint8_t)output.ptr[i]);
    return is_found;
}

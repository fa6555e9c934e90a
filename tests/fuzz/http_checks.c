#include "tests/fuzz/http_checks.h"

#include <ctype.h>

#include "tests/fuzz/fuzz.h"

static bool is_token(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((uint8_t)text.ptr[i]) && !km_slice_has(KM_SLICE("!#$%&'*+-.^_`|~"), text.ptr[i]))
            return false;
    return text.len > 0;
}

static bool stays_on_its_line(km_slice text) {
    return !km_slice_has(text, '\r') && !km_slice_has(text, '\n') && !km_slice_has(text, '\0');
}

bool is_among(km_slice name, km_slice words) {
    while (words.len > 0)
        if (km_slice_eq_nocase(km_slice_word(&words), name))
            return true;
    return false;
}

void require_safe_fields(km_fields fields) {
    REQUIRE(fields.count <= KM_HEAD_MAX_FIELDS);
    for (size_t i = 0; i < fields.count; i++) {
        const km_field *field = &fields.items[i];
        REQUIRE(is_token(field->name) && stays_on_its_line(field->value));
        REQUIRE(!is_among(field->name, KM_SLICE("host content-length transfer-encoding connection upgrade")));
    }
}

void require_safe_head(const km_head *head) {
    require_safe_fields(head->fields);
    REQUIRE(stays_on_its_line(head->authority) && stays_on_its_line(head->phrase) &&
            stays_on_its_line(head->upgrade));
    if (head->status != 0) {
        REQUIRE(head->status >= 100 && head->status <= 999);
        return;
    }
    REQUIRE(is_token(head->method) && !fuzz_has_control(head->target) && !km_slice_has(head->target, ' '));
    REQUIRE(head->has_body || !head->has_length || head->length == 0);
}

#include "proxy/aws/echo.h"

#include "base/text.h"

/* No mark has its first byte twice, so a match that fails can only start over. */
static const struct km_echo_mark {
    const char *text;
    bool is_tag;
} marks[KM_ECHO_MARK_COUNT] = {{"<SignatureProvided>", true},
                               {"<CanonicalRequestBytes>", true},
                               {"<StringToSign>", true}, /* of a chunk, it has the signature before */
                               {"<StringToSignBytes>", true},
                               {"Signature=", false}};

static void look_for_marks(km_echo *echo, char byte) {
    for (size_t i = 0; i < KM_COUNT(marks); i++) {
        const char *text = marks[i].text;
        echo->matched[i] = (uint8_t)(text[echo->matched[i]] == byte ? echo->matched[i] + 1 : text[0] == byte);
        if (text[echo->matched[i]] == '\0') {
            echo->matched[i] = 0;
            echo->after = &marks[i];
        }
    }
}

static char pass(km_echo *echo, char byte) {
    if (echo->after != NULL && (echo->after->is_tag ? byte != '<' : km_hex_value(byte) >= 0))
        return '0';
    echo->after = NULL;
    look_for_marks(echo, byte);
    return byte;
}

static KM_RESULT on_head(km_filter *filter, km_head *head, km_error *err) {
    KM_OWNER(filter, km_echo, filter)->is_error = head->status >= 400;
    return km_filter_head(filter->next, head, err);
}

static KM_RESULT on_body(km_filter *filter, km_slice data, km_error *err) {
    km_echo *echo = KM_OWNER(filter, km_echo, filter);
    if (!echo->is_error)
        return km_filter_body(filter->next, data, err);
    KM_AUTO(km_buffer_drop) km_buffer blanked = {0};
    for (size_t i = 0; i < data.len; i++)
        km_buffer_add_byte(&blanked, pass(echo, data.ptr[i]));
    return km_filter_body(filter->next, km_buffer_slice(&blanked), err);
}

const km_filter_ops km_echo_ops = {.head = on_head, .body = on_body};

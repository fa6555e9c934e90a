#include "base/host.h"

#include <arpa/inet.h>

#include "base/text.h"

enum { LABEL_MAX = 63 };

void km_host_from_address(const km_address *address, km_host *out) {
    km_address_text usual = km_address_format(address);
    out->address = *address;
    out->is_literal = true;
    out->len = (uint8_t)strlen(usual.text);
    memcpy(out->text, usual.text, sizeof usual.text);
}

static bool parse_v6(km_slice text, km_host *out) {
    if (km_slice_starts(text, KM_SLICE("[")) && km_slice_ends(text, KM_SLICE("]")))
        text = km_slice_take(km_slice_skip(text, 1), text.len - 2);
    km_address address;
    if (!km_slice_has(text, ':') || !km_address_parse(text, &address))
        return false;
    km_host_from_address(&address, out);
    return true;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Decimal, octal or hex: a last label like this makes resolvers and URL parsers read an address. */
static bool is_number(km_slice label) {
    bool is_hex = label.len >= 2 && label.ptr[0] == '0' && label.ptr[1] == 'x';
    for (size_t i = is_hex ? 2 : 0; i < label.len; i++)
        if (is_hex ? km_hex_value(label.ptr[i]) < 0 : !is_digit(label.ptr[i]))
            return false;
    return true;
}

static bool parse_v4(km_host *host) {
    struct in_addr v4;
    if (inet_aton(host->text, &v4) == 0)
        return false;
    km_address address = km_address_from_v4(ntohl(v4.s_addr));
    km_host_from_address(&address, host);
    return true;
}

/* Copies a name in lower case. Returns the length of its last label, or 0 if it is no name. */
static size_t copy_name(km_slice name, char *out) {
    size_t label_len = 0;
    for (size_t i = 0; i < name.len; i++) {
        char c = km_ascii_lower(name.ptr[i]);
        bool is_in_label = (c >= 'a' && c <= 'z') || is_digit(c) || c == '-' || c == '_';
        if (is_in_label ? label_len == LABEL_MAX : (c != '.' || label_len == 0))
            return 0;
        label_len = is_in_label ? label_len + 1 : 0;
        out[i] = c;
    }
    out[name.len] = '\0';
    return label_len;
}

bool km_host_parse(km_slice text, km_host *out) {
    if (km_slice_has(text, ':'))
        return parse_v6(text, out);
    if (text.len > 0 && text.ptr[text.len - 1] == '.')
        text.len--;
    size_t last_label_len = text.len <= KM_HOST_MAX ? copy_name(text, out->text) : 0;
    if (last_label_len == 0)
        return false;
    out->len = (uint8_t)text.len;
    out->is_literal = false;
    out->address = (km_address){0};
    return !is_number(km_slice_skip(km_host_slice(out), text.len - last_label_len)) || parse_v4(out);
}

bool km_authority_parse(km_slice text, km_host *host, uint16_t *port) {
    km_slice scanned = text;
    bool is_bracketed = km_slice_starts(text, KM_SLICE("["));
    size_t host_len = is_bracketed ? km_slice_cut(&scanned, ']').len + 1 : km_slice_cut(&scanned, ':').len;
    km_slice rest = km_slice_skip(text, host_len);
    uint64_t number = 0;
    if (rest.len > 0 &&
        (rest.ptr[0] != ':' || !km_slice_number(km_slice_skip(rest, 1), UINT16_MAX, &number) || number == 0))
        return false;
    *port = (uint16_t)number;
    return km_host_parse(km_slice_take(text, host_len), host);
}

void km_authority_format(const km_host *host, uint16_t port, km_buffer *out) {
    if (km_slice_has(km_host_slice(host), ':'))
        km_buffer_format(out, "[%s]", host->text);
    else
        km_buffer_add(out, km_host_slice(host));
    if (port != 0) {
        km_buffer_add_byte(out, ':');
        km_buffer_add_number(out, port);
    }
}

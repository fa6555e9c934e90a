#include "proxy/wire/dns_message.h"

enum {
    HEADER_BYTES = 12,
    MAX_LABEL_BYTES = 63,
    MAX_NAME_BYTES = 255,
    CLASS_INTERNET = 1,
    TYPE_OPT = 41,
    EDNS_PAYLOAD_BYTES = 1232,
    POINTER_TO_QUESTION = 0xc000 | HEADER_BYTES,

    IS_RESPONSE = 0x8000,
    OPCODE_MASK = 0x7800,
    WANTS_RECURSION = 0x0100,
    OFFERS_RECURSION = 0x0080,
};

static uint16_t number_at(km_slice bytes, size_t at) {
    return (uint16_t)((uint8_t)bytes.ptr[at] << 8 | (uint8_t)bytes.ptr[at + 1]);
}

/* Returns the name's length on the wire, or 0. A question's name has nothing before it to point to. */
static size_t read_name(km_slice bytes, km_dns_query *query, bool *has_dotted_label) {
    size_t len = 0;
    for (size_t at = 0; at < bytes.len && at < MAX_NAME_BYTES;) {
        size_t label_len = (uint8_t)bytes.ptr[at++];
        if (label_len == 0) {
            query->name = (km_slice){query->name_bytes, len};
            return at;
        }
        if (label_len > MAX_LABEL_BYTES || at + label_len > KM_MIN(bytes.len, MAX_NAME_BYTES))
            return 0;
        if (len > 0)
            query->name_bytes[len++] = '.';
        *has_dotted_label = *has_dotted_label || km_slice_has((km_slice){bytes.ptr + at, label_len}, '.');
        memcpy(query->name_bytes + len, bytes.ptr + at, label_len);
        len += label_len;
        at += label_len;
    }
    return 0;
}

static km_dns_rcode read_question(km_slice packet, km_dns_query *query) {
    if ((query->flags & OPCODE_MASK) != 0)
        return KM_DNS_NOT_SUPPORTED;
    km_slice body = km_slice_skip(packet, HEADER_BYTES);
    bool has_dotted_label = false;
    size_t name_len = read_name(body, query, &has_dotted_label);
    if (number_at(packet, 4) != 1 || name_len == 0 || body.len < name_len + 4)
        return KM_DNS_FORMAT_ERROR;
    query->question = km_slice_take(body, name_len + 4);
    query->type = number_at(body, name_len);
    query->is_internet_class = number_at(body, name_len + 2) == CLASS_INTERNET;
    query->is_host = !has_dotted_label && km_host_parse(query->name, &query->host) && !query->host.is_literal;
    km_slice extra = km_slice_skip(body, query->question.len);
    query->has_edns =
        number_at(packet, 10) > 0 && extra.len >= 3 && extra.ptr[0] == 0 && number_at(extra, 1) == TYPE_OPT;
    return KM_DNS_NO_ERROR;
}

bool km_dns_parse(km_slice packet, km_dns_query *out) {
    if (packet.len < HEADER_BYTES || (number_at(packet, 2) & IS_RESPONSE) != 0)
        return false;
    *out = (km_dns_query){.id = number_at(packet, 0), .flags = number_at(packet, 2)};
    out->fault = read_question(packet, out);
    return true;
}

static void add_16(km_buffer *out, unsigned number) {
    km_buffer_add_byte(out, (char)(number >> 8));
    km_buffer_add_byte(out, (char)number);
}

static void add_32(km_buffer *out, uint32_t number) {
    add_16(out, number >> 16);
    add_16(out, number);
}

static void add_address_record(km_buffer *out, const km_address *address, uint32_t ttl_seconds) {
    add_16(out, POINTER_TO_QUESTION);
    add_16(out, KM_DNS_TYPE_A);
    add_16(out, CLASS_INTERNET);
    add_32(out, ttl_seconds);
    add_16(out, sizeof(uint32_t));
    add_32(out, km_address_to_v4(address));
}

/* With no options, which tells the client that its own, such as a cookie, are not supported. */
static void add_edns_record(km_buffer *out) {
    km_buffer_add_byte(out, 0);
    add_16(out, TYPE_OPT);
    add_16(out, EDNS_PAYLOAD_BYTES);
    add_32(out, 0);
    add_16(out, 0);
}

void km_dns_answer(const km_dns_query *query, km_dns_rcode rcode, const km_address *address,
                   uint32_t ttl_seconds, km_buffer *out) {
    add_16(out, query->id);
    add_16(out, IS_RESPONSE | OFFERS_RECURSION | (query->flags & (OPCODE_MASK | WANTS_RECURSION)) | rcode);
    add_16(out, query->question.len > 0);
    add_16(out, address != NULL);
    add_16(out, 0);
    add_16(out, query->has_edns);
    km_buffer_add(out, query->question);
    if (address != NULL)
        add_address_record(out, address, ttl_seconds);
    if (query->has_edns)
        add_edns_record(out);
}

const char *km_dns_type_name(uint16_t type) {
    static const char *const names[] = {
        [1] = "A",    [2] = "NS",    [5] = "CNAME", [6] = "SOA",   [12] = "PTR",   [15] = "MX",
        [16] = "TXT", [28] = "AAAA", [33] = "SRV",  [64] = "SVCB", [65] = "HTTPS", [255] = "ANY",
    };
    return type < KM_COUNT(names) ? names[type] : NULL;
}

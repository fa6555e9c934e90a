#include "proxy/wire/http.h"

static const km_slice hop_by_hop[] = {
    KM_SLICE_INIT("host"),           KM_SLICE_INIT("content-length"),      KM_SLICE_INIT("transfer-encoding"),
    KM_SLICE_INIT("connection"),     KM_SLICE_INIT("keep-alive"),          KM_SLICE_INIT("upgrade"),
    KM_SLICE_INIT("http2-settings"), KM_SLICE_INIT("proxy-authorization"), KM_SLICE_INIT("proxy-connection"),
};

bool km_field_reads_as(const km_field *field, km_slice lower) {
    km_slice name = field->name;
    for (size_t i = 0; i < name.len && name.len == lower.len; i++)
        if ((name.ptr[i] == '_' || name.ptr[i] == '.' ? '-' : km_ascii_lower(name.ptr[i])) != lower.ptr[i])
            return false;
    return name.len == lower.len;
}

bool km_field_overrides_method(const km_field *field) {
    static const km_slice names[] = {KM_SLICE_INIT("x-http-method-override"), KM_SLICE_INIT("x-http-method"),
                                     KM_SLICE_INIT("x-method-override")};
    for (size_t i = 0; i < KM_COUNT(names); i++)
        if (km_field_reads_as(field, names[i]))
            return true;
    return false;
}

const km_field *km_fields_find(km_fields fields, km_slice name) {
    for (size_t i = 0; i < fields.count; i++)
        if (km_field_is(&fields.items[i], name))
            return &fields.items[i];
    return NULL;
}

void km_fields_remove(km_fields *fields, km_slice name) {
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++)
        if (!km_field_is(&fields->items[i], name))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
}

/* The fields that Connection names. Any past the limit are forwarded as ordinary ones, which is harmless. */
typedef struct {
    km_slice names[32];
    size_t count;
} connection_options;

static void gather_options(km_fields fields, connection_options *options) {
    options->count = 0;
    for (size_t i = 0; i < fields.count; i++) {
        km_slice list =
            km_field_is(&fields.items[i], KM_SLICE("connection")) ? fields.items[i].value : (km_slice){0};
        while (list.len > 0 && options->count < KM_COUNT(options->names))
            options->names[options->count++] = km_slice_trim(km_slice_cut(&list, ','));
    }
}

static bool is_hop_by_hop(const km_field *field, const connection_options *options) {
    /* Codings are this hop's business, but gRPC servers want to hear that trailers are understood. */
    if (km_field_is(field, KM_SLICE("te")))
        return !km_slice_eq_nocase(field->value, KM_SLICE("trailers"));
    return km_field_is_among(field, hop_by_hop, KM_COUNT(hop_by_hop)) ||
           km_field_is_among(field, options->names, options->count);
}

void km_fields_remove_hop_by_hop(km_fields *fields) {
    connection_options options;
    gather_options(*fields, &options);
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++)
        if (!is_hop_by_hop(&fields->items[i], &options))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
}

km_slice km_head_path(const km_head *head) {
    km_slice target = head->target;
    return km_slice_cut(&target, '?');
}

bool km_head_is_interim(const km_head *head) {
    return head->status / 100 == 1 && head->status != 101;
}

bool km_method_is_idempotent(km_slice method) {
    static const km_slice methods[] = {KM_SLICE_INIT("GET"), KM_SLICE_INIT("HEAD"), KM_SLICE_INIT("OPTIONS"),
                                       KM_SLICE_INIT("PUT"), KM_SLICE_INIT("DELETE")};
    for (size_t i = 0; i < KM_COUNT(methods); i++)
        if (km_slice_eq(method, methods[i]))
            return true;
    return false;
}

bool km_response_has_body(unsigned status, bool answers_head) {
    return !answers_head && status >= 200 && status != 204 && status != 304;
}

/* No early exit, so that a fixed length is tested all at once. */
static inline bool any_is_control(const char *bytes, size_t len) {
    uint8_t found = 0;
    for (size_t i = 0; i < len; i++)
        found |= (uint8_t)(((uint8_t)bytes[i] < ' ') & (bytes[i] != '\t'));
    return found != 0;
}

bool km_has_control_byte(km_slice text) {
    enum { BLOCK_BYTES = 16 };
    for (; text.len > BLOCK_BYTES; text = km_slice_skip(text, BLOCK_BYTES))
        if (any_is_control(text.ptr, BLOCK_BYTES))
            return true;
    return any_is_control(text.ptr, text.len);
}

KM_RESULT km_fields_check(km_fields fields, km_error *fault) {
    for (size_t i = 0; i < fields.count; i++) {
        const km_field *field = &fields.items[i];
        if (field->name.len == 0 || km_slice_has(field->name, ' ') || km_has_control_byte(field->value))
            return km_fail(fault, KM_E_BAD_REQUEST,
                           "a header has a space in its name or a control character");
    }
    return KM_OK;
}

km_slice km_status_phrase(unsigned status) {
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {100, "Continue"},
        {103, "Early Hints"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {206, "Partial Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {303, "See Other"},
        {304, "Not Modified"},
        {307, "Temporary Redirect"},
        {308, "Permanent Redirect"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {407, "Proxy Authentication Required"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {421, "Misdirected Request"},
        {422, "Unprocessable Content"},
        {426, "Upgrade Required"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
    };
    for (size_t i = 0; i < KM_COUNT(phrases); i++)
        if (phrases[i].status == status)
            return km_slice_of(phrases[i].phrase);
    return KM_SLICE("Status");
}

bool km_method_expects_body(km_slice method) {
    return km_slice_eq(method, KM_SLICE("POST")) || km_slice_eq(method, KM_SLICE("PUT")) ||
           km_slice_eq(method, KM_SLICE("PATCH"));
}

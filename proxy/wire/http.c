#include "proxy/wire/http.h"

static const km_slice hop_by_hop[] = {
    KM_SLICE_INIT("host"),           KM_SLICE_INIT("content-length"),      KM_SLICE_INIT("transfer-encoding"),
    KM_SLICE_INIT("connection"),     KM_SLICE_INIT("keep-alive"),          KM_SLICE_INIT("upgrade"),
    KM_SLICE_INIT("http2-settings"), KM_SLICE_INIT("proxy-authorization"), KM_SLICE_INIT("proxy-connection"),
};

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

bool km_list_has(km_slice list, km_slice token) {
    while (list.len > 0)
        if (km_slice_eq_nocase(km_slice_trim(km_slice_cut(&list, ',')), token))
            return true;
    return false;
}

static bool is_hop_by_hop(const km_field *field, km_slice connection_options) {
    /* Codings are this hop's business, but gRPC servers want to hear that trailers are understood. */
    if (km_field_is(field, KM_SLICE("te")))
        return !km_slice_eq_nocase(field->value, KM_SLICE("trailers"));
    for (size_t i = 0; i < KM_COUNT(hop_by_hop); i++)
        if (km_field_is(field, hop_by_hop[i]))
            return true;
    return km_list_has(connection_options, field->name);
}

void km_fields_remove_hop_by_hop(km_fields *fields) {
    const km_field *connection = km_fields_find(*fields, KM_SLICE("connection"));
    km_slice options = connection != NULL ? km_slice_take(connection->value, KM_KIB(1)) : (km_slice){0};
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++)
        if (!is_hop_by_hop(&fields->items[i], options))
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

#include "proxy/wire/h2_head.h"

enum { LINE_OVERHEAD = 4 }; /* as in HTTP/1.1, so that one limit holds for both */

/* nghttp2 has checked that each comes once, and only where it belongs. */
static void add_pseudo(km_h2_block *block, km_slice name, km_slice value) {
    km_h2_span span = {km_buffer_len(&block->pseudo), value.len};
    km_buffer_add(&block->pseudo, value);
    if (km_slice_eq(name, KM_SLICE(":method")))
        block->method = span;
    else if (km_slice_eq(name, KM_SLICE(":authority")))
        block->authority = span;
    else if (km_slice_eq(name, KM_SLICE(":path")))
        block->path = span;
    else if (km_slice_eq(name, KM_SLICE(":status")))
        block->status = span;
}

static void add_field(km_h2_block *block, km_slice name, km_slice value) {
    if (!km_field_store_add_field(&block->fields, name, value))
        block->is_over_limit = true;
}

void km_h2_block_add(km_h2_block *block, km_slice name, km_slice value) {
    block->bytes += name.len + value.len + LINE_OVERHEAD;
    block->is_over_limit = block->is_over_limit || block->bytes > KM_HEAD_MAX_BYTES;
    if (block->is_over_limit)
        return;
    if (km_slice_starts(name, KM_SLICE(":"))) {
        add_pseudo(block, name, value);
    } else if (km_slice_eq(name, KM_SLICE("cookie"))) {
        if (km_buffer_len(&block->cookies) > 0)
            km_buffer_add(&block->cookies, KM_SLICE("; "));
        km_buffer_add(&block->cookies, value);
    } else {
        add_field(block, name, value);
    }
}

size_t km_h2_block_bytes(const km_h2_block *block) {
    return km_field_store_bytes(&block->fields) + block->pseudo.capacity + block->cookies.capacity;
}

void km_h2_block_drop(km_h2_block *block) {
    km_field_store_drop(&block->fields);
    km_buffer_drop(&block->pseudo);
    km_buffer_drop(&block->cookies);
    *block = (km_h2_block){0};
}

static KM_RESULT finish_fields(km_h2_block *block, km_fields *out, km_error *fault) {
    if (!block->is_over_limit && km_buffer_len(&block->cookies) > 0)
        add_field(block, KM_SLICE("cookie"), km_buffer_slice(&block->cookies));
    km_buffer_drop(&block->cookies);
    if (block->is_over_limit)
        return km_fail(fault, KM_E_HEAD_TOO_LARGE, KM_HEAD_LIMIT_REASON);
    if (block->has_invalid_field)
        return km_fail(fault, KM_E_BAD_REQUEST,
                       "a header has a line break, or another byte that HTTP forbids");
    *out = km_field_store_finish(&block->fields);
    return km_fields_check(*out, fault);
}

KM_RESULT km_h2_block_trailers(km_h2_block *block, km_fields *out, km_error *fault) {
    KM_TRY(finish_fields(block, out, fault));
    km_fields_remove_hop_by_hop(out);
    return KM_OK;
}

static km_slice pseudo_value(const km_h2_block *block, km_h2_span span) {
    return km_slice_take(km_slice_skip(km_buffer_slice(&block->pseudo), span.start), span.len);
}

/* Rules name methods in capitals, and some servers would take "delete" for one of those. */
static bool is_method(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if ((text.ptr[i] < 'A' || text.ptr[i] > 'Z') && text.ptr[i] != '-' && text.ptr[i] != '_')
            return false;
    return text.len > 0;
}

static bool fits_request_line(km_slice target) {
    for (size_t i = 0; i < target.len; i++)
        if ((uint8_t)target.ptr[i] <= ' ' || target.ptr[i] == 0x7f)
            return false;
    return true;
}

static KM_RESULT finish_request(const km_h2_block *block, km_head *head, km_error *fault) {
    head->method = pseudo_value(block, block->method);
    head->target = pseudo_value(block, block->path);
    head->authority = pseudo_value(block, block->authority);
    if (!is_method(head->method) || !fits_request_line(head->target))
        return km_fail(fault, KM_E_BAD_REQUEST, "its :method or :path is not valid");
    const km_field *host = km_fields_find(head->fields, KM_SLICE("host"));
    if (host != NULL && head->authority.len == 0)
        head->authority = host->value;
    if (host != NULL && !km_slice_eq_nocase(host->value, head->authority))
        return km_fail(fault, KM_E_HOST_MISMATCH, "its Host header differs from its :authority");
    return KM_OK;
}

KM_RESULT km_h2_block_head(km_h2_block *block, km_head *out, km_error *fault) {
    *out = (km_head){0};
    KM_TRY(finish_fields(block, &out->fields, fault));
    uint64_t status = 0;
    if (block->status.len == 0)
        KM_TRY(finish_request(block, out, fault));
    else if (!km_slice_number(pseudo_value(block, block->status), 999, &status) || status < 100 ||
             status == 101)
        return km_fail(fault, KM_E_BAD_REQUEST, "its :status is not valid");
    out->status = (unsigned)status;
    const km_field *length = km_fields_find(out->fields, KM_SLICE("content-length"));
    if (length != NULL && !km_slice_number(length->value, INT64_MAX, &out->length))
        return km_fail(fault, KM_E_BAD_REQUEST, "Content-Length is not a number");
    out->has_length = length != NULL && !km_head_is_interim(out) && status != 204;
    km_fields_remove_hop_by_hop(&out->fields);
    return KM_OK;
}

/* nghttp2 copies each line, with its name in lower case. */
static void add_line(km_h2_lines *out, km_field field) {
    /* A key in the compression table could be guessed from the size of requests that the sandbox shapes. */
    uint8_t flags = field.is_sensitive ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE;
    out->items[out->count++] = (nghttp2_nv){(uint8_t *)field.name.ptr, (uint8_t *)field.value.ptr,
                                            field.name.len, field.value.len, flags};
    out->is_sensitive = out->is_sensitive || field.is_sensitive;
}

static void add_text_line(km_h2_lines *out, const char *name, km_slice value) {
    add_line(out, (km_field){.name = km_slice_of(name), .value = value});
}

static void add_lines(km_h2_lines *out, km_fields fields) {
    for (size_t i = 0; i < fields.count; i++)
        add_line(out, fields.items[i]);
}

void km_h2_lines_of_head(const km_head *head, bool is_tls, km_h2_lines *out) {
    km_h2_lines_of_trailers((km_fields){0}, out);
    if (head->status != 0) {
        add_text_line(out, ":status", km_slice_of_number(head->status, &out->status));
    } else {
        add_text_line(out, ":method", head->method);
        add_text_line(out, ":scheme", km_slice_of(is_tls ? "https" : "http"));
        add_text_line(out, ":authority", head->authority);
        add_line(out, (km_field){KM_SLICE(":path"), head->target, head->has_key_in_target});
    }
    add_lines(out, head->fields);
    if (head->has_length)
        add_text_line(out, "content-length", km_slice_of_number(head->length, &out->length));
}

void km_h2_lines_of_trailers(km_fields trailers, km_h2_lines *out) {
    out->count = 0;
    out->is_sensitive = false;
    add_lines(out, trailers);
}

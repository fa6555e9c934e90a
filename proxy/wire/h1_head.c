#include "proxy/wire/h1_head.h"

/* `*found` is NULL if there is none. */
static KM_RESULT find_single(km_fields fields, km_slice name, const km_field **found, km_error *fault) {
    *found = NULL;
    for (size_t i = 0; i < fields.count; i++) {
        if (!km_field_is(&fields.items[i], name))
            continue;
        if (*found != NULL)
            return km_fail(fault, KM_E_BAD_REQUEST, "%.*s is given twice", KM_SLICE_ARGS(name));
        *found = &fields.items[i];
    }
    return KM_OK;
}

static KM_RESULT read_framing(km_h1_reader *reader, bool *is_chunked, km_error *fault) {
    km_head *head = &reader->head;
    const km_field *length = NULL;
    const km_field *coding = NULL;
    KM_TRY(find_single(head->fields, KM_SLICE("Content-Length"), &length, fault));
    KM_TRY(find_single(head->fields, KM_SLICE("Transfer-Encoding"), &coding, fault));
    if (length != NULL && coding != NULL)
        return km_fail(fault, KM_E_BAD_REQUEST, "it has both Content-Length and Transfer-Encoding");
    if (length != NULL && !km_slice_number(length->value, INT64_MAX, &head->length))
        return km_fail(fault, KM_E_BAD_REQUEST, "Content-Length is not a number");
    *is_chunked = coding != NULL;
    head->has_length = length != NULL;
    /* The flag shows that llhttp, which will read the body, sees it the same way. */
    if (coding != NULL && (reader->is_http_1_0 || !km_slice_eq_nocase(coding->value, KM_SLICE("chunked")) ||
                           (reader->parser.flags & F_CHUNKED) == 0))
        return km_fail(fault, KM_E_BAD_REQUEST, "the only Transfer-Encoding is chunked, in HTTP/1.1");
    return KM_OK;
}

/* Cuts "http://host" or "https://host" off the target. Empty if the target is not of that form. */
static km_slice take_absolute_authority(km_h1_reader *reader) {
    km_slice rest = reader->head.target;
    km_slice scheme = km_slice_cut(&rest, ':');
    reader->scheme = !km_slice_starts(rest, KM_SLICE("//"))          ? KM_SCHEME_NONE
                     : km_slice_eq_nocase(scheme, KM_SLICE("http"))  ? KM_SCHEME_HTTP
                     : km_slice_eq_nocase(scheme, KM_SLICE("https")) ? KM_SCHEME_HTTPS
                                                                     : KM_SCHEME_NONE;
    if (reader->scheme == KM_SCHEME_NONE)
        return (km_slice){0};
    rest = km_slice_skip(rest, 2);
    km_slice authority = km_slice_take(rest, strcspn(rest.ptr, "/?"));
    rest = km_slice_skip(rest, authority.len);
    if (!km_slice_starts(rest,
                         KM_SLICE("/"))) { /* an empty path is "/": the scheme's slashes make room for it */
        char *moved = reader->first_line.data + (authority.ptr - reader->first_line.data) - 1;
        authority.ptr = memmove(moved, authority.ptr, authority.len);
        moved[authority.len] = '/';
        rest = (km_slice){moved + authority.len, rest.len + 1};
    }
    reader->head.target = rest;
    return authority;
}

static km_slice without_usual_port(km_slice authority, km_h1_scheme scheme) {
    km_slice port = scheme == KM_SCHEME_HTTPS ? KM_SLICE(":443") : KM_SLICE(":80");
    return km_slice_ends(authority, port) ? km_slice_take(authority, authority.len - port.len) : authority;
}

static KM_RESULT finish_request(km_h1_reader *reader, bool is_chunked, km_error *fault) {
    km_head *head = &reader->head;
    head->method = km_slice_of(llhttp_method_name(llhttp_get_method(&reader->parser)));
    head->target = km_slice_of(km_buffer_text(&reader->first_line));
    head->has_body = is_chunked || head->length > 0;
    const km_field *host = NULL;
    KM_TRY(find_single(head->fields, KM_SLICE("Host"), &host, fault));
    bool needs_host = !reader->is_http_1_0 && llhttp_get_method(&reader->parser) != HTTP_CONNECT;
    if (host != NULL ? host->value.len == 0 : needs_host)
        return km_fail(fault, KM_E_BAD_REQUEST, "it has no Host");
    km_slice absolute = take_absolute_authority(reader);
    if (absolute.len > 0 && host != NULL &&
        !km_slice_eq_nocase(without_usual_port(absolute, reader->scheme),
                            without_usual_port(host->value, reader->scheme)))
        return km_fail(fault, KM_E_HOST_MISMATCH, "its target names another host than its Host header");
    head->authority = host != NULL ? host->value : absolute;
    const km_field *credentials = km_fields_find(head->fields, KM_SLICE("proxy-authorization"));
    reader->proxy_authorization = credentials != NULL ? credentials->value : (km_slice){0};
    return KM_OK;
}

static KM_RESULT finish_response(km_h1_reader *reader, bool is_chunked, km_error *fault) {
    km_head *head = &reader->head;
    head->status = (unsigned)llhttp_get_status_code(&reader->parser);
    head->phrase = km_buffer_slice(&reader->first_line);
    if (head->status < 100 || km_has_control_byte(head->phrase))
        return km_fail(fault, KM_E_BAD_REQUEST, "its status line is not valid");
    head->has_body =
        km_response_has_body(head->status, reader->answers_head) && (!head->has_length || head->length > 0);
    head->ends_at_close = head->has_body && !head->has_length && !is_chunked;
    if (head->status < 200 || head->status == 204)
        head->has_length = false;
    return KM_OK;
}

KM_RESULT km_h1_head_finish(km_h1_reader *reader, km_error *fault) {
    llhttp_t *parser = &reader->parser;
    km_head *head = &reader->head;
    if (llhttp_get_http_major(parser) != 1)
        return km_fail(fault, KM_E_BAD_REQUEST, "it is not HTTP/1.0 or HTTP/1.1");
    reader->is_http_1_0 = llhttp_get_http_minor(parser) == 0;
    head->fields = km_field_store_finish(&reader->fields);
    KM_TRY(km_fields_check(head->fields, fault));
    bool is_chunked = false;
    KM_TRY(read_framing(reader, &is_chunked, fault));
    KM_TRY((llhttp_get_type(parser) == HTTP_REQUEST ? finish_request : finish_response)(reader, is_chunked,
                                                                                        fault));

    head->closes_connection = head->ends_at_close || (parser->flags & F_CONNECTION_CLOSE) != 0 ||
                              (reader->is_http_1_0 && (parser->flags & F_CONNECTION_KEEP_ALIVE) == 0);
    const km_field *upgrade = km_fields_find(head->fields, KM_SLICE("upgrade"));
    if (upgrade != NULL && llhttp_get_upgrade(parser))
        head->upgrade = upgrade->value;
    km_fields_remove_hop_by_hop(&head->fields);
    return KM_OK;
}

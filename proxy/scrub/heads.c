#include "proxy/scrub/heads.h"

enum { SWITCHING_PROTOCOLS = 101, PARTIAL_CONTENT = 206, FIRST_ERROR = 400 };

#define CONTENT_ENCODING KM_SLICE("content-encoding")
#define WEBSOCKET_EXTENSIONS KM_SLICE("sec-websocket-extensions")

/* These offer to take compressed messages within a body. */
static const km_slice message_compression_offers[] = {KM_SLICE_INIT("grpc-accept-encoding"),
                                                      KM_SLICE_INIT("connect-accept-encoding")};

/* With one of these, the client may count on every byte. */
static const km_slice download_signs[] = {
    KM_SLICE_INIT("content-md5"),           KM_SLICE_INIT("digest"),
    KM_SLICE_INIT("content-digest"),        KM_SLICE_INIT("repr-digest"),
    KM_SLICE_INIT("docker-content-digest"), KM_SLICE_INIT("x-goog-hash"),
    KM_SLICE_INIT("x-amz-crc32"),           KM_SLICE_INIT("x-amz-request-id"),
    KM_SLICE_INIT("x-ms-blob-type"),        KM_SLICE_INIT("content-range")};
static const char *const download_prefixes[] = {"x-amz-checksum-", "x-checksum-"};

static const char *const text_endings[] = {"json", "json-seq",   "jsonl",   "xml",
                                           "yaml", "javascript", "graphql", "x-www-form-urlencoded"};

static bool starts_nocase(km_slice text, const char *prefix) {
    return km_slice_eq_nocase(km_slice_take(text, strlen(prefix)), km_slice_of(prefix));
}

static bool ends_nocase(km_slice text, const char *suffix) {
    return km_slice_eq_nocase(km_slice_skip(text, text.len - KM_MIN(text.len, strlen(suffix))),
                              km_slice_of(suffix));
}

static km_slice without_parameters(km_slice item) {
    return km_slice_trim(km_slice_cut(&item, ';'));
}

/* False if every coding in the offer can be read. The offer is then left alone, as it may be signed. */
static bool narrow_offer(km_slice offer, km_buffer *out) {
    bool has_unknown = false;
    while (offer.len > 0) {
        km_slice item = km_slice_trim(km_slice_cut(&offer, ','));
        if (km_coding_named(without_parameters(item)) == KM_CODING_UNKNOWN)
            has_unknown = true;
        else if (item.len > 0)
            km_buffer_format(out, "%s%.*s", km_buffer_len(out) > 0 ? ", " : "", KM_SLICE_ARGS(item));
    }
    return has_unknown;
}

void km_heads_narrow_request(km_fields *fields, km_buffer *storage) {
    km_fields_remove(fields, WEBSOCKET_EXTENSIONS);
    bool is_partial = km_fields_find(*fields, KM_SLICE("range")) != NULL;
    for (km_field *field = fields->items; field < fields->items + fields->count; field++) {
        if (km_field_is_among(field, message_compression_offers, KM_COUNT(message_compression_offers))) {
            field->value = KM_SLICE("identity");
        } else if (km_field_is(field, KM_SLICE("accept-encoding"))) {
            KM_AUTO(km_buffer_drop) km_buffer offer = {0};
            if (!narrow_offer(field->value, &offer) && !is_partial)
                continue;
            bool has_offer = !is_partial && km_buffer_len(&offer) > 0 && km_buffer_len(storage) == 0;
            if (has_offer)
                km_buffer_add(storage, km_buffer_slice(&offer));
            field->value = has_offer ? km_buffer_slice(storage) : KM_SLICE("identity");
        }
    }
}

/* One coding over another counts as unknown. Some S3 servers repeat an upload's aws-chunked, which they have
 * undone. */
static km_coding coding_of(km_fields fields) {
    km_coding coding = KM_CODING_NONE;
    for (size_t i = 0; i < fields.count; i++) {
        for (km_slice rest = fields.items[i].value;
             km_field_is(&fields.items[i], CONTENT_ENCODING) && rest.len > 0;) {
            km_slice name = km_slice_trim(km_slice_cut(&rest, ','));
            km_coding next = km_coding_named(name);
            if (next != KM_CODING_NONE && !km_slice_eq_nocase(name, KM_SLICE("aws-chunked")))
                coding = coding == KM_CODING_NONE ? next : KM_CODING_UNKNOWN;
        }
    }
    return coding;
}

static km_slice media_type_of(km_fields fields) {
    const km_field *field = km_fields_find(fields, KM_SLICE("content-type"));
    return field != NULL ? without_parameters(field->value) : KM_SLICE("");
}

static km_framing framing_of(km_slice type) {
    if (starts_nocase(type, "application/connect+") ||
        (starts_nocase(type, "application/grpc") && !starts_nocase(type, "application/grpc-web-text")))
        return KM_FRAMING_GRPC;
    return starts_nocase(type, "application/vnd.amazon.eventstream") ? KM_FRAMING_EVENT_STREAM
                                                                     : KM_FRAMING_NONE;
}

static bool is_text(km_slice type) {
    for (size_t i = 0; i < KM_COUNT(text_endings); i++)
        if (ends_nocase(type, text_endings[i]))
            return true;
    return type.len == 0 || starts_nocase(type, "text/");
}

static bool marks_download(const km_field *field) {
    for (size_t i = 0; i < KM_COUNT(download_prefixes); i++)
        if (starts_nocase(field->name, download_prefixes[i]))
            return true;
    return km_field_is_among(field, download_signs, KM_COUNT(download_signs)) ||
           (km_field_is(field, KM_SLICE("content-disposition")) &&
            starts_nocase(field->value, "attachment")) ||
           (km_field_is(field, KM_SLICE("cache-control")) &&
            km_slice_contains(field->value, KM_SLICE("no-transform")));
}

/* An event stream often says no-transform, but only so that nobody holds its events back. S3's errors have
 * its headers too, and quote the request: they must arrive, and decoded, so that proxy/aws/echo.c can read
 * them. */
static bool is_download(const km_head *response, km_slice type) {
    if (response->status >= FIRST_ERROR && ends_nocase(type, "xml"))
        return false;
    km_fields fields = response->fields;
    for (size_t i = 0; i < fields.count; i++)
        if (marks_download(&fields.items[i]))
            return !km_slice_eq_nocase(type, KM_SLICE("text/event-stream"));
    return !is_text(type);
}

static km_reader *reader_for_text(km_head *response, km_scanner scanner, km_coding coding) {
    if (coding != KM_CODING_NONE || !km_needles_keep_length(scanner.lookout->needles(scanner.lookout)))
        response->has_length = false;
    scanner.fit = response->has_length ? KM_FIT_LENGTH : KM_FIT_ANY;
    if (coding == KM_CODING_NONE)
        return km_reader_plain(scanner, KM_FRAMING_NONE);
    km_fields_remove(&response->fields, CONTENT_ENCODING);
    return km_reader_decoding(scanner, coding);
}

void km_heads_match_bodiless(km_head *response) {
    if (coding_of(response->fields) == KM_CODING_NONE ||
        is_download(response, media_type_of(response->fields)))
        return;
    response->has_length = false;
    km_fields_remove(&response->fields, CONTENT_ENCODING);
}

KM_RESULT km_heads_choose_reader(km_head *response, km_scanner scanner, km_reader **out, km_error *err) {
    if (response->status == SWITCHING_PROTOCOLS) {
        if (km_fields_find(response->fields, WEBSOCKET_EXTENSIONS) != NULL)
            return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                           "the origin chose a WebSocket extension that was not offered");
        *out = km_reader_websocket(scanner);
        return KM_OK;
    }
    km_coding coding = coding_of(response->fields);
    if (coding == KM_CODING_UNKNOWN || (coding != KM_CODING_NONE && response->status == PARTIAL_CONTENT))
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "the response %s, so it can't be searched for keys; 'scrub: false' on this host's "
                       "secrets lets it pass",
                       coding == KM_CODING_UNKNOWN
                           ? "has a content encoding other than one of gzip, deflate, br and zstd"
                           : "is part of a compressed body");
    km_slice type = media_type_of(response->fields);
    scanner.fit = KM_FIT_LENGTH;
    if (coding == KM_CODING_NONE && framing_of(type) != KM_FRAMING_NONE)
        *out = km_reader_plain(scanner, framing_of(type));
    else if (is_download(response, type))
        *out = km_reader_ahead(scanner, coding);
    else
        *out = reader_for_text(response, scanner, coding);
    return KM_OK;
}

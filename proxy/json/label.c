#include "proxy/json/label.h"

#include "base/memory.h"

#define CONTENT_TYPE KM_SLICE("content-type")
#define CONTENT_ENCODING KM_SLICE("content-encoding")

static bool starts_nocase(km_slice text, km_slice prefix) {
    return km_slice_eq_nocase(km_slice_take(text, prefix.len), prefix);
}

/* Moves `rest` past the next place that has the word. */
static bool skip_past(km_slice *rest, km_slice word) {
    while (rest->len > 0 && !starts_nocase(*rest, word))
        *rest = km_slice_skip(*rest, 1);
    bool is_found = rest->len > 0;
    *rest = km_slice_skip(*rest, word.len);
    return is_found;
}

/* Servers differ on quoting and on which of two parameters counts, so every mention must be harmless. */
static bool names_other_charset(km_slice type) {
    static const km_slice harmless[] = {KM_SLICE_INIT("=utf-8"), KM_SLICE_INIT("=\"utf-8\""),
                                        KM_SLICE_INIT("=utf8"), KM_SLICE_INIT("=us-ascii")};
    while (skip_past(&type, KM_SLICE("charset"))) {
        km_slice value = km_slice_trim(km_slice_cut(&type, ';'));
        bool is_harmless = false;
        for (size_t i = 0; i < KM_COUNT(harmless); i++)
            is_harmless |= km_slice_eq_nocase(value, harmless[i]);
        if (!is_harmless)
            return true;
    }
    return false;
}

/* Rack, and so Rails, reads such a body as a form. */
static bool needs_type(const km_head *request) {
    return km_slice_eq_nocase(request->method, KM_SLICE("POST")) &&
           km_fields_find(request->fields, CONTENT_TYPE) == NULL;
}

static bool is_disguised(const km_field *field, km_slice name) {
    return km_field_reads_as(field, name) && !km_field_is(field, name);
}

const char *km_label_read(const km_head *request, km_coding *coding) {
    size_t codings = 0;
    *coding = KM_CODING_NONE;
    /* AWS's token may need a field too. */
    if (needs_type(request) && request->fields.count + 2 > KM_HEAD_MAX_FIELDS)
        return "has no Content-Type, and too many other headers to be given one";
    for (size_t i = 0; i < request->fields.count; i++) {
        const km_field *field = &request->fields.items[i];
        if (is_disguised(field, CONTENT_TYPE) || is_disguised(field, CONTENT_ENCODING))
            return "has a Content-Type or Content-Encoding that is spelt with _ or . in its name";
        if (km_field_is(field, CONTENT_TYPE) && names_other_charset(field->value))
            return "has a charset other than UTF-8";
        if (km_field_is(field, CONTENT_ENCODING)) {
            *coding = km_coding_named(field->value);
            codings++;
        }
    }
    return codings > 1 || *coding == KM_CODING_UNKNOWN
               ? "has a Content-Encoding other than one of gzip, deflate, br and zstd"
               : NULL;
}

/* Servers differ on whether deflate has zlib's wrapper, and one stream can hold a body for each view. br has
 * no mark to begin with, so a server that ignores it may find JSON; the last four bytes begin a BOM or
 * UTF-16. */
bool km_coded_body_is_ambiguous(km_coding coding, km_slice coded) {
    return coding == KM_CODING_DEFLATE || (coding == KM_CODING_BROTLI && coded.len > 0 &&
                                           km_slice_has(KM_SLICE("{[ \t\r\n\0\xef\xfe\xff"), coded.ptr[0]));
}

static bool may_be_read_otherwise(km_slice type) {
    km_slice whole = type;
    km_slice media = km_slice_trim(km_slice_cut(&type, ';'));
    return skip_past(&whole, KM_SLICE("form-")) ||
           !(km_slice_eq_nocase(media, KM_SLICE("text/plain")) ||
             (starts_nocase(media, KM_SLICE("application/")) && skip_past(&media, KM_SLICE("json"))));
}

/* One text can be both JSON and a form, as {"a":"&tools=x&"} is. */
km_field *km_label_as_json(km_head *request) {
    const km_slice json = KM_SLICE("application/json");
    km_fields given = request->fields;
    for (size_t i = 0; i < given.count; i++)
        if (km_field_is(&given.items[i], CONTENT_TYPE) && may_be_read_otherwise(given.items[i].value))
            given.items[i].value = json;
    if (!needs_type(request))
        return NULL;
    km_field *items = km_resize(NULL, given.count + 1, sizeof *items);
    for (size_t i = 0; i < given.count; i++)
        items[i] = given.items[i];
    items[given.count] = (km_field){.name = CONTENT_TYPE, .value = json};
    request->fields = (km_fields){items, given.count + 1};
    return items;
}

static bool describes_bytes(const km_field *field) {
    static const km_slice names[] = {KM_SLICE_INIT("content-encoding"),
                                     KM_SLICE_INIT("content-md5"),
                                     KM_SLICE_INIT("content-digest"),
                                     KM_SLICE_INIT("repr-digest"),
                                     KM_SLICE_INIT("digest"),
                                     KM_SLICE_INIT("x-goog-hash"),
                                     KM_SLICE_INIT("x-amz-sdk-checksum-algorithm")};
    return km_field_is_among(field, names, KM_COUNT(names)) ||
           starts_nocase(field->name, KM_SLICE("x-amz-checksum-"));
}

void km_label_as_rewritten(km_head *request, size_t length) {
    size_t kept = 0;
    for (size_t i = 0; i < request->fields.count; i++)
        if (!describes_bytes(&request->fields.items[i]))
            request->fields.items[kept++] = request->fields.items[i];
    request->fields.count = kept;
    request->has_length = true;
    request->length = length;
}

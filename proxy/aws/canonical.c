#include "proxy/aws/canonical.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/secrets/percent.h"

static void add_reencoded(km_slice text, char plus, const char *kept, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer decoded = {.is_sensitive = out->is_sensitive};
    km_percent_decode(text, plus, &decoded);
    km_percent_encode(km_buffer_slice(&decoded), kept, out);
}

static void remove_last_segment(km_buffer *path) {
    km_slice text = km_buffer_slice(path);
    while (text.len > 0 && text.ptr[--text.len] != '/')
        continue;
    km_buffer_truncate(path, text.len);
}

static void add_tidied_path(km_slice path, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer tidy = {0};
    for (km_slice rest = path; rest.len > 0;) {
        km_slice segment = km_slice_cut(&rest, '/');
        if (km_slice_eq(segment, KM_SLICE(".."))) {
            remove_last_segment(&tidy);
        } else if (segment.len > 0 && !km_slice_eq(segment, KM_SLICE("."))) {
            km_buffer_add_byte(&tidy, '/');
            km_buffer_add(&tidy, segment);
        }
    }
    if (km_buffer_len(&tidy) == 0 || km_slice_ends(path, KM_SLICE("/")))
        km_buffer_add_byte(&tidy, '/');
    km_percent_encode(km_buffer_slice(&tidy), "/", out);
}

static void add_path(km_slice path, km_path_spelling spelling, km_buffer *out) {
    if (spelling == KM_PATH_TIDIED)
        add_tidied_path(path, out);
    else if (spelling == KM_PATH_REENCODED)
        add_reencoded(path, '+', "/", out);
    else
        km_buffer_add(out, path);
}

/* Each is NAME VALUE. The blank sorts before all that an encoded name can hold, as '=' does not. */
static int compare_parameters(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* Returns how many there are. Each ends with a NUL. */
static size_t encode_parameters(km_slice query, km_buffer *out) {
    size_t count = 0;
    while (query.len > 0) {
        km_slice value = km_slice_cut(&query, '&');
        if (value.len == 0)
            continue;
        add_reencoded(km_slice_cut(&value, '='), ' ', "", out);
        km_buffer_add_byte(out, ' ');
        add_reencoded(value, ' ', "", out);
        km_buffer_add_byte(out, '\0');
        count++;
    }
    return count;
}

static void add_query(km_slice query, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer encoded = {.is_sensitive = out->is_sensitive};
    size_t count = encode_parameters(query, &encoded);
    KM_AUTO(km_free_drop) const char **sorted = km_resize(NULL, count + 1, sizeof *sorted);
    km_slice rest = km_buffer_slice(&encoded);
    for (size_t i = 0; i < count; i++)
        sorted[i] = km_slice_cut(&rest, '\0').ptr;
    qsort(sorted, count, sizeof *sorted, compare_parameters);
    for (size_t i = 0; i < count; i++) {
        km_slice value = km_slice_of(sorted[i]);
        km_buffer_add_text(out, i > 0 ? "&" : "");
        km_buffer_add(out, km_slice_cut(&value, ' '));
        km_buffer_add_byte(out, '=');
        km_buffer_add(out, value);
    }
}

static void add_words(km_slice value, km_buffer *out) {
    km_buffer_add(out, km_slice_word(&value));
    for (km_slice word = km_slice_word(&value); word.len > 0; word = km_slice_word(&value)) {
        km_buffer_add_byte(out, ' ');
        km_buffer_add(out, word);
    }
}

static bool add_field_values(km_fields fields, km_slice name, km_buffer *out) {
    bool is_found = false;
    for (size_t i = 0; i < fields.count; i++)
        if (km_field_is(&fields.items[i], name)) {
            km_buffer_add_text(out, is_found ? "," : "");
            add_words(fields.items[i].value, out);
            is_found = true;
        }
    return is_found;
}

static bool add_header_value(const km_head *request, km_slice name, km_buffer *out) {
    if (km_slice_eq(name, KM_SLICE("host")))
        km_buffer_add(out, request->authority);
    else if (km_slice_eq(name, KM_SLICE("content-length")) && (request->has_length || !request->has_body))
        km_buffer_add_number(out, request->length);
    else if (km_slice_eq(name, KM_SLICE("transfer-encoding")) && !request->has_length)
        km_buffer_add_text(out, "chunked");
    else
        return add_field_values(request->fields, name, out);
    return true;
}

KM_RESULT km_canonical_write(const km_head *request, const km_canonical_form *form, km_buffer *out,
                             km_error *err) {
    km_buffer_add(out, request->method);
    km_buffer_add_byte(out, '\n');
    km_slice query = request->target;
    add_path(km_slice_cut(&query, '?'), form->path, out);
    km_buffer_add_byte(out, '\n');
    add_query(query, out);
    for (km_slice names = form->headers; names.len > 0;) {
        km_slice name = km_slice_cut(&names, ';');
        km_buffer_format(out, "\n%.*s:", KM_SLICE_ARGS(name));
        if (!add_header_value(request, name, out))
            return km_fail(err, KM_E_BAD_REQUEST,
                           "the AWS signature covers a header that is missing, or that no proxy passes on, "
                           "such as Connection");
    }
    km_buffer_format(out, "\n\n%.*s\n%.*s", KM_SLICE_ARGS(form->headers), KM_SLICE_ARGS(form->payload));
    return KM_OK;
}

#include "rules/presets/blanks.h"

#include "rules/parse/values.h"
#include "rules/sample.h"

#define UNASKED "https://registry.invalid/"

enum { URL, HOST, PATH, PLAINTEXT_HOST, BLANK_COUNT, MAX_PATH_BYTES = 200 };

static const char *const names[BLANK_COUNT] = {
    [URL] = "<URL>", [HOST] = "<HOST>", [PATH] = "<PATH>", [PLAINTEXT_HOST] = "<PLAINTEXT_HOST>"};

static bool is_loopback(const km_host *host) {
    km_slice name = km_host_slice(host);
    if (!host->is_literal)
        return km_slice_eq(name, KM_SLICE("localhost")) || km_slice_ends(name, KM_SLICE(".localhost"));
    return km_slice_starts(name, KM_SLICE("127.")) || km_slice_eq(name, KM_SLICE("::1"));
}

/* No character that is let through means anything in YAML's double quotes, or in a pattern of paths. */
static KM_RESULT read_url(const char *url, km_sample_request *out, km_error *err) {
    km_slice text = km_slice_of(url);
    if (km_failed(km_sample_parse(KM_SLICE("GET"), text, out, err)) || out->is_connection ||
        !km_is_word(text, KM_SLICE("-._~%@+/:[]")) || out->path.len > MAX_PATH_BYTES)
        return km_fail(err, KM_E_USAGE,
                       "the client's registry is no plain http or https URL of a host and a short path");
    if (is_loopback(&out->host))
        return km_fail(err, KM_E_USAGE,
                       "the client's registry is on %s, which in a sandbox is the sandbox itself; give it a "
                       "name of its own, and allow its address with --private",
                       out->host.text);
    return KM_OK;
}

KM_RESULT km_registry_url_clean(km_slice url, km_buffer *out, bool *had_login, km_error *err) {
    km_slice scheme = km_slice_cut(&url, '/');
    bool has_slashes = km_slice_starts(url, KM_SLICE("/"));
    km_slice path = km_slice_skip(url, 1);
    km_slice authority = km_slice_cut(&path, '/');
    *had_login = km_slice_has(authority, '@');
    while (km_slice_has(authority, '@'))
        km_slice_cut(&authority, '@');
    while (km_slice_ends(path, KM_SLICE("/")))
        path.len--;
    km_buffer_format(out, "%.*s/%s%.*s/%.*s%s", KM_SLICE_ARGS(scheme), has_slashes ? "/" : "",
                     KM_SLICE_ARGS(authority), KM_SLICE_ARGS(path), path.len > 0 ? "/" : "");
    return read_url(km_buffer_text(out), &(km_sample_request){0}, err);
}

static const char *authority_of(km_arena *arena, const km_host *host, uint16_t port) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_authority_format(host, port, &text);
    return km_arena_text(arena, km_buffer_slice(&text));
}

static KM_RESULT find_values(km_arena *arena, const char *registry, const char **values, km_error *err) {
    km_sample_request url;
    KM_TRY(read_url(registry, &url, err));
    values[URL] = registry;
    values[HOST] = authority_of(arena, &url.host, url.port);
    values[PATH] = km_arena_text(arena, url.path);
    if (!url.is_tls)
        values[PLAINTEXT_HOST] = authority_of(arena, &url.host, url.port != 80 ? url.port : 0);
    return KM_OK;
}

static size_t blank_at(km_slice text) {
    size_t blank = 0;
    while (blank < BLANK_COUNT && !km_slice_starts(text, km_slice_of(names[blank])))
        blank++;
    return blank;
}

static void add_line(km_slice line, const char *const *values, km_buffer *out) {
    for (size_t i = 0; i < BLANK_COUNT; i++)
        if (values[i] == NULL && km_slice_contains(line, km_slice_of(names[i])))
            return;
    while (line.len > 0) {
        size_t blank = blank_at(line);
        km_buffer_add(out, blank < BLANK_COUNT ? km_slice_of(values[blank]) : km_slice_take(line, 1));
        line = km_slice_skip(line, blank < BLANK_COUNT ? strlen(names[blank]) : 1);
    }
    km_buffer_add_byte(out, '\n');
}

KM_RESULT km_blanks_fill(km_slice source, const char *registry, km_buffer *out, km_error *err) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    const char *values[BLANK_COUNT] = {0};
    KM_TRY(find_values(&arena, registry != NULL ? registry : UNASKED, values, err));
    while (source.len > 0)
        add_line(km_slice_cut(&source, '\n'), values, out);
    return KM_OK;
}

#include "proxy/registry/url.h"

#include "proxy/wire/http.h"
#include "rules/path.h"

static bool skip_nocase(km_slice *text, km_slice prefix) {
    bool is_there = km_slice_eq_nocase(km_slice_take(*text, prefix.len), prefix);
    *text = km_slice_skip(*text, is_there ? prefix.len : 0);
    return is_there;
}

/* Moves `path` past a scheme and a host, if it has them. */
static bool take_site(km_slice *path, km_site *site) {
    if (skip_nocase(path, KM_SLICE("https:")))
        site->is_tls = true;
    else if (skip_nocase(path, KM_SLICE("http:")))
        site->is_tls = false;
    km_slice rest = *path;
    if (!skip_nocase(&rest, KM_SLICE("//")))
        return !km_slice_has(km_slice_cut(&rest, '/'), ':');
    km_slice authority = km_slice_cut(&rest, '/');
    *path = rest.len > 0 ? km_slice_skip(*path, 2 + authority.len) : KM_SLICE("/");
    while (km_slice_has(authority, '@'))
        km_slice_cut(&authority, '@');
    if (!km_authority_parse(authority, &site->host, &site->port))
        return false;
    site->port = site->port != 0 ? site->port : site->is_tls ? 443 : 80;
    return true;
}

/* Leaves the slash before it. */
static void drop_last_segment(km_buffer *path) {
    km_slice text = km_buffer_slice(path);
    while (text.len > 1 && text.ptr[text.len - 1] != '/')
        text.len--;
    km_buffer_truncate(path, text.len);
}

static void add_segments(km_slice path, km_buffer *target) {
    while (path.len > 0) {
        bool is_last = !km_slice_has(path, '/');
        km_slice segment = km_slice_cut(&path, '/');
        if (km_slice_eq(segment, KM_SLICE(".."))) {
            km_buffer_truncate(target, KM_MAX(km_buffer_len(target), 2) - 1);
            drop_last_segment(target);
        } else if (!km_slice_eq(segment, KM_SLICE("."))) {
            km_buffer_add(target, segment);
            km_buffer_add_text(target, is_last ? "" : "/");
        }
    }
}

bool km_url_resolve(km_site *site, km_slice path, km_slice link, km_buffer *target) {
    km_slice query = km_slice_cut(&link, '#');
    km_slice own = km_slice_cut(&query, '?');
    km_buffer_clear(target);
    if (own.len == 0 || own.len + query.len > KM_URL_MAX || !take_site(&own, site))
        return false;
    km_buffer_add(target, skip_nocase(&own, KM_SLICE("/")) ? KM_SLICE("/") : path);
    drop_last_segment(target);
    add_segments(own, target);
    if (query.len > 0)
        km_buffer_add_byte(target, '?');
    km_buffer_add(target, query);
    return true;
}

bool km_url_add_key(const km_site *site, km_slice target, km_buffer *out) {
    km_buffer_add_text(out, site->is_tls ? "https://" : "http://");
    km_authority_format(&site->host, site->port, out);
    km_slice decoded;
    if (km_has_control_byte(target) ||
        !km_path_decode(target, false, km_buffer_reserve(out, target.len), &decoded))
        return false;
    km_buffer_commit(out, decoded.len);
    return true;
}

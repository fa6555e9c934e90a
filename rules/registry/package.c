#include "rules/registry/package.h"

#include "rules/parse/values.h"

static bool skip(km_slice *text, km_slice prefix) {
    if (!km_slice_starts(*text, prefix))
        return false;
    *text = km_slice_skip(*text, prefix.len);
    return true;
}

static bool chop(km_slice *text, km_slice suffix) {
    if (!km_slice_ends(*text, suffix))
        return false;
    text->len -= suffix.len;
    return true;
}

/* Windows drops a final dot, so "left-pad." would be another spelling of a name. */
static bool is_plain(km_slice text, km_slice marks) {
    return km_is_word(text, marks) && !km_slice_ends(text, KM_SLICE("."));
}

static bool set_release(km_slice release, km_package *out) {
    if (release.len > KM_RELEASE_MAX || !is_plain(release, KM_SLICE("._-+!")))
        return false;
    memcpy(out->release, release.ptr, release.len);
    out->release[release.len] = '\0';
    return true;
}

km_slice km_registry_root(km_registry_type type, km_slice path) {
    if (type == KM_REGISTRY_PYPI && !chop(&path, KM_SLICE("/simple")))
        chop(&path, KM_SLICE("/+simple"));
    return path;
}

static km_package_part npm_service(km_slice path) {
    static const struct {
        const char *path;
        km_package_part part;
    } services[] = {{"ping", KM_PACKAGE_SERVICE},
                    {"whoami", KM_PACKAGE_SERVICE},
                    {"v1/search", KM_PACKAGE_SERVICE},
                    {"npm/v1/keys", KM_PACKAGE_SERVICE},
                    {"npm/v1/security/advisories/bulk", KM_PACKAGE_AUDIT},
                    {"npm/v1/security/audits", KM_PACKAGE_AUDIT},
                    {"npm/v1/security/audits/quick", KM_PACKAGE_AUDIT}};
    for (size_t i = 0; i < KM_COUNT(services); i++)
        if (km_slice_eq(path, km_slice_of(services[i].path)))
            return services[i].part;
    return skip(&path, KM_SLICE("npm/v1/attestations/")) ? KM_PACKAGE_SERVICE : KM_PACKAGE_UNKNOWN;
}

/* Takes NAME or @SCOPE/NAME, whose slash may be encoded, and the slash after it. */
static bool take_npm_name(km_slice *path, km_package *out) {
    size_t scope_len = 0;
    if (km_slice_starts(*path, KM_SLICE("@"))) {
        while (scope_len < path->len && path->ptr[scope_len] != '/' &&
               path->ptr[scope_len] != KM_ENCODED_SLASH)
            scope_len++;
        if (!is_plain(km_slice_skip(km_slice_take(*path, scope_len++), 1), KM_SLICE("._-~")))
            return false;
    }
    const char *start = path->ptr;
    *path = km_slice_skip(*path, scope_len);
    km_slice name = km_slice_cut(path, '/');
    if (!is_plain(name, KM_SLICE("._-~")) || scope_len + name.len > KM_PACKAGE_NAME_MAX ||
        (scope_len == 0 && name.ptr[0] == '_')) /* that is how CouchDB names its own endpoints */
        return false;
    memcpy(out->name, start, scope_len + name.len);
    if (scope_len > 0)
        out->name[scope_len - 1] = '/';
    return true;
}

/* NAME-VERSION.tgz, where some registries leave the scope before the name. */
static bool read_tarball(km_slice file, km_package *out) {
    km_slice name = km_slice_of(out->name);
    return (skip(&file, name) || skip(&file, km_slice_after_last(name, '/'))) && skip(&file, KM_SLICE("-")) &&
           chop(&file, KM_SLICE(".tgz")) && file.len > 0 && file.ptr[0] >= '0' && file.ptr[0] <= '9' &&
           set_release(file, out);
}

static km_package_part read_npm_path(km_slice path, km_package *out) {
    if (skip(&path, KM_SLICE("/-/")))
        return npm_service(path);
    if (!skip(&path, KM_SLICE("/")) || !take_npm_name(&path, out))
        return KM_PACKAGE_UNKNOWN;
    if (path.len == 0)
        return KM_PACKAGE_PAGE;
    if (skip(&path, KM_SLICE("-/")))
        return read_tarball(path, out) ? KM_PACKAGE_FILE : KM_PACKAGE_UNKNOWN;
    return set_release(path, out) ? KM_PACKAGE_VERSION : KM_PACKAGE_UNKNOWN;
}

void km_npm_read_path(km_slice path, km_package *out) {
    *out = (km_package){0};
    out->part = read_npm_path(path, out);
}

static bool is_pypi_separator(char c) {
    return c == '-' || c == '_' || c == '.';
}

void km_pypi_normalise(km_slice name, char *out) {
    for (size_t i = 0; i < name.len; i++)
        if (!is_pypi_separator(name.ptr[i]))
            *out++ = km_ascii_lower(name.ptr[i]);
        else if (i == 0 || !is_pypi_separator(name.ptr[i - 1]))
            *out++ = '-';
    *out = '\0';
}

static bool set_project(km_slice name, km_package *out) {
    if (name.len > KM_PACKAGE_NAME_MAX || !km_is_word(name, KM_SLICE("._-")) ||
        is_pypi_separator(name.ptr[0]) || is_pypi_separator(name.ptr[name.len - 1]))
        return false;
    km_pypi_normalise(name, out->name);
    return true;
}

/* Old archives have hyphens in both the name and the version. The version starts at the first part that is
 * digits and a dot, or else at the last that starts with a digit. */
static size_t find_source_version(km_slice stem) {
    size_t found = 0;
    for (size_t at = 1; at < stem.len; at++) {
        size_t end = at;
        while (stem.ptr[at - 1] == '-' && end < stem.len && stem.ptr[end] >= '0' && stem.ptr[end] <= '9')
            end++;
        if (end > at && end < stem.len && stem.ptr[end] == '.')
            return at;
        found = end > at ? at : found;
    }
    return found;
}

bool km_pypi_split_file_name(km_slice file, km_slice *project, km_slice *version) {
    static const char *const archives[] = {".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz"};
    if (chop(&file, KM_SLICE(".whl")) || chop(&file, KM_SLICE(".egg"))) {
        *project = km_slice_cut(&file, '-');
        *version = km_slice_cut(&file, '-');
        return version->len > 0;
    }
    for (size_t i = 0; i < KM_COUNT(archives); i++)
        if (chop(&file, km_slice_of(archives[i]))) {
            size_t start = find_source_version(file);
            *project = km_slice_take(file, start > 0 ? start - 1 : 0);
            *version = km_slice_skip(file, start);
            return start > 0;
        }
    return false;
}

void km_pypi_read_file(km_slice path, km_package *out) {
    *out = (km_package){0};
    km_slice file = km_slice_after_last(path, '/');
    chop(&file, KM_SLICE(".metadata"));
    km_slice project;
    km_slice version;
    if (km_pypi_split_file_name(file, &project, &version) && set_release(file, out) &&
        set_project(project, out))
        out->part = KM_PACKAGE_FILE;
}

bool km_pypi_read_sent_file(km_slice path, km_package *out) {
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    if (!km_path_decode(path, false, km_buffer_reserve(&space, path.len), &path))
        return false;
    km_pypi_read_file(path, out);
    return out->part == KM_PACKAGE_FILE;
}

static km_package_part read_pypi_page(km_slice pages, km_slice path, km_package *out) {
    if (!skip(&path, pages) || !skip(&path, KM_SLICE("/")))
        return KM_PACKAGE_UNKNOWN;
    if (path.len == 0)
        return KM_PACKAGE_SERVICE;
    chop(&path, KM_SLICE("/"));
    return set_project(path, out) ? KM_PACKAGE_PAGE : KM_PACKAGE_UNKNOWN;
}

static km_package_part read_pypi_api(km_slice root, km_slice path, km_package *out) {
    chop(&path, KM_SLICE("/"));
    bool is_api = skip(&path, root) && skip(&path, KM_SLICE("/pypi/")) && chop(&path, KM_SLICE("/json")) &&
                  set_project(km_slice_cut(&path, '/'), out) && (path.len == 0 || set_release(path, out));
    return is_api ? KM_PACKAGE_API : KM_PACKAGE_UNKNOWN;
}

void km_pypi_read_path(const km_registry_rule *rule, km_slice path, km_package *out) {
    km_pypi_read_file(path, out);
    if (out->part != KM_PACKAGE_UNKNOWN || rule->index != NULL)
        return;
    *out = (km_package){0};
    out->part = read_pypi_page(rule->pages, path, out);
    if (out->part == KM_PACKAGE_UNKNOWN)
        out->part = read_pypi_api(rule->root, path, out);
}

bool km_registry_eq(const km_registry *a, const km_registry *b) {
    return a->type == b->type && km_host_eq(&a->host, &b->host) && a->port == b->port &&
           a->is_tls == b->is_tls && strcmp(a->path, b->path) == 0;
}

void km_registry_add_page_path(const km_registry *registry, const char *name, km_buffer *out) {
    km_slice rest = km_slice_of(name);
    km_slice first = km_slice_cut(&rest, '/');
    km_buffer_format(out, "%s/%.*s", registry->path, KM_SLICE_ARGS(first));
    if (rest.len > 0)
        km_buffer_format(out, "%%2f%.*s", KM_SLICE_ARGS(rest));
    if (registry->type == KM_REGISTRY_PYPI)
        km_buffer_add_byte(out, '/');
}

void km_registry_add_api_path(const km_registry *registry, const char *name, km_buffer *out) {
    km_buffer_add(out, km_registry_root(registry->type, km_slice_of(registry->path)));
    km_buffer_format(out, "/pypi/%s/json", name);
}

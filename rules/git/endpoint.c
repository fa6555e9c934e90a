#include "rules/git/endpoint.h"

/* A server may drop what follows one of these, and so never see the endpoint's name. */
static bool may_be_cut(km_slice path) {
    return km_slice_has(path, ';') || km_slice_has(path, '?') || km_slice_has(path, '#');
}

static bool mentions_push(km_slice path) {
    const km_slice name = KM_SLICE(KM_GIT_PUSH_SERVICE);
    for (; path.len >= name.len; path = km_slice_skip(path, 1))
        if (km_slice_eq_nocase(km_slice_take(path, name.len), name))
            return true;
    return false;
}

km_git_endpoint km_git_endpoint_of(const km_request_facts *request, const km_path *path) {
    km_slice decoded = path->readings[1];
    bool is_plain = !may_be_cut(decoded);
    bool is_post = is_plain && km_slice_eq(request->method, KM_SLICE("POST"));
    if (is_post && km_slice_ends(request->path, KM_SLICE("/" KM_GIT_PUSH_SERVICE)))
        return KM_GIT_PUSH;
    if (mentions_push(decoded))
        return KM_GIT_ODD_PUSH;
    if (is_post && km_slice_ends(request->path, KM_SLICE("/" KM_GIT_FETCH_SERVICE)))
        return KM_GIT_FETCH;
    bool is_get = is_plain && km_slice_eq(request->method, KM_SLICE("GET"));
    return is_get && km_slice_ends(request->path, KM_GIT_LISTING_PATH) ? KM_GIT_LISTING : KM_GIT_NO_ENDPOINT;
}

#include "rules/git/endpoint.h"

/* A server may drop what follows one of these, and so never see the endpoint's name. */
static bool may_be_cut(km_slice path) {
    return km_slice_has(path, ';') || km_slice_has(path, '?') || km_slice_has(path, '#');
}

bool km_git_is_endpoint(const km_request_facts *request, const km_path *path) {
    if (may_be_cut(path->readings[1]))
        return false;
    if (km_slice_eq(request->method, KM_SLICE("GET")))
        return km_slice_ends(request->path, KM_SLICE("/info/refs"));
    return km_slice_eq(request->method, KM_SLICE("POST")) &&
           (km_slice_ends(request->path, KM_SLICE("/git-upload-pack")) ||
            km_slice_ends(request->path, KM_SLICE("/git-receive-pack")));
}

/* The requests of git's smart HTTP protocol. */
#pragma once

#include "rules/decide.h"
#include "rules/path.h"

#define KM_GIT_LISTING_PATH KM_SLICE("/info/refs")
#define KM_GIT_FETCH_SERVICE "git-upload-pack"
#define KM_GIT_PUSH_SERVICE "git-receive-pack"

typedef enum {
    KM_GIT_NO_ENDPOINT,
    KM_GIT_LISTING, /* of the refs, before a fetch or a push */
    KM_GIT_FETCH,
    KM_GIT_PUSH,
    KM_GIT_ODD_PUSH, /* not as git sends one, but some server may take it for one */
} km_git_endpoint;

/* The three that are git's own are spelt so that no server could take them for anything else. */
km_git_endpoint km_git_endpoint_of(const km_request_facts *request, const km_path *path);

static inline bool km_git_is_own(km_git_endpoint endpoint) {
    return endpoint != KM_GIT_NO_ENDPOINT && endpoint != KM_GIT_ODD_PUSH;
}

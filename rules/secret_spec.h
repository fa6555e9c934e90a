/* What a policy says of a secret: where its keys come from, and where they may go. */
#pragma once

#include "base/host.h"
#include "base/strings.h"

typedef struct km_host_pattern km_host_pattern;

typedef enum {
    KM_SOURCE_NONE,
    KM_SOURCE_ENV,
    KM_SOURCE_FILE,
    KM_SOURCE_DOTENV,
    KM_SOURCE_JSON,
    KM_SOURCE_EXEC,
    KM_SOURCE_INLINE, /* only `upstream.proxy_auth` */
} km_source_kind;

enum { KM_SOURCE_MAX_ITEMS = 20, KM_SOURCE_DEFAULT_TIMEOUT_MS = 30000 };

/* One reading of a source gives a value for each of its items; with no items, its whole text is the value. */
typedef struct {
    km_source_kind kind;
    const char *path; /* of a file; absolute */
    km_strings words; /* of a command; the first is a bare name or an absolute path */
    const char *text; /* if inline, the key itself: never show it */
    /* Variables' names for env: and dotenv:, and otherwise JSON pointers. */
    km_strings items;
    size_t required_count; /* the items after these may be missing */
    size_t named_count;    /* those after these are names that such files often have beside them */
    size_t key_count;      /* and those after these are no keys */
} km_source;

typedef enum { KM_SECRET_PLAIN, KM_SECRET_AWS, KM_SECRET_OAUTH2, KM_SECRET_LOGIN } km_secret_type;

/* The items of an `aws` secret's source. The first three are also the order of its `variables`. */
enum { KM_AWS_KEY_ID, KM_AWS_SECRET_KEY, KM_AWS_SESSION_TOKEN, KM_AWS_EXPIRATION };

typedef struct {
    km_host host;
    uint16_t port;
    bool is_tls;        /* false only with `plaintext: true` */
    const char *target; /* the path, with any query */
} km_token_url;

typedef struct {
    const char *name;
    const char *preset; /* that defined it, or NULL */
    km_secret_type type;
    km_strings variables; /* that hold its fakes inside: its name or `as`, or the three of AWS */
    /* NONE only beside a refresh token. A login's items are its pointer, those of `also`, other tokens beside
     * it, and last its expiry. */
    km_source from;
    uint64_t timeout_ms; /* for one reading of a source */
    uint64_t refresh_ms; /* 0 if a command is not run again for its key's age */
    bool is_optional;

    const km_host_pattern *hosts;
    size_t host_count;
    km_strings headers; /* in lower case; beside the usual ones */
    km_strings query;
    bool allows_plaintext, allows_foreign, skips_scrubbing, is_for_git;

    /* Of `oauth2`, where `from` gives the client's secret. A login may have `token_url` too. */
    const km_token_url *token_url;
    const char *client_id;
    const char *scope; /* joined by spaces, or NULL */
    bool sends_client_in_body;
    km_source refresh_token; /* NONE for client credentials */
} km_secret_spec;

static inline bool km_source_is_file(const km_source *source) {
    return source->path != NULL;
}

/* Does the sandbox see the file, with fakes in it? */
static inline bool km_source_is_shown(const km_source *source) {
    return source->kind == KM_SOURCE_DOTENV || source->kind == KM_SOURCE_JSON;
}

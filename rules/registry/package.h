/* What a request to a registry asks for. Only the usual spelling of each path is understood. */
#pragma once

#include "rules/registry/rule.h"

enum { KM_PACKAGE_NAME_MAX = 214, KM_RELEASE_MAX = 255 };

typedef enum {
    KM_PACKAGE_UNKNOWN,
    KM_PACKAGE_SERVICE, /* a read that gives no package's content, such as a search */
    KM_PACKAGE_AUDIT,   /* the one read that is a POST */
    KM_PACKAGE_PAGE,    /* the list of its releases */
    KM_PACKAGE_VERSION, /* npm's description of one version, or of a tag's */
    KM_PACKAGE_API,     /* a document of PyPI's JSON API */
    KM_PACKAGE_FILE,
} km_package_part;

typedef struct {
    km_package_part part;
    char name[KM_PACKAGE_NAME_MAX + 1]; /* normalised; "" for a service */
    char release[KM_RELEASE_MAX + 1];   /* npm's version or tag, PyPI's file name or version; or "" */
} km_package;

/* Each path is decoded once, as by km_path_read. npm's is what follows the registry's own. */
void km_npm_read_path(km_slice path, km_package *out);
void km_pypi_read_path(const km_registry_rule *rule, km_slice path, km_package *out);
/* A file may lie at any path. What has ".metadata" after its name counts as that file. */
void km_pypi_read_file(km_slice path, km_package *out);
/* The same for a path that is still percent-encoded. Is it a file's? */
bool km_pypi_read_sent_file(km_slice path, km_package *out);
/* Splits the name of a wheel, an egg or a source archive. */
bool km_pypi_split_file_name(km_slice file, km_slice *project, km_slice *version);
/* As PEP 503 says. `out` has room for `name` and a NUL. */
void km_pypi_normalise(km_slice name, char *out);

bool km_registry_eq(const km_registry *a, const km_registry *b);
/* Adds the path of the list of a package's releases. */
void km_registry_add_page_path(const km_registry *registry, const char *name, km_buffer *out);
void km_registry_add_api_path(const km_registry *registry, const char *name, km_buffer *out);

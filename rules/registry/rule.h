/* The `registry` condition of a rule. */
#pragma once

#include "rules/glob.h"
#include "rules/host_pattern.h"

typedef enum { KM_REGISTRY_NPM, KM_REGISTRY_PYPI } km_registry_type;

enum { KM_REGISTRY_PATH_MAX = 240 };

/* Where a registry keeps its lists. It points to nothing, so it outlives the policy. */
typedef struct {
    km_registry_type type;
    km_host host;
    uint16_t port;
    bool is_tls;
    char path[KM_REGISTRY_PATH_MAX + 1]; /* as the rule has it, with no final slash */
} km_registry;

typedef struct km_registry_rule {
    km_registry_type type;
    const char *path;       /* as written, with no final slash */
    km_slice pages, root;   /* decoded: that path, and the one under which all belongs to the registry */
    km_glob under_root;     /* generous */
    uint64_t min_age_ms;    /* or 0 */
    km_strings allow, deny; /* patterns; PyPI's are normalised. No `allow` allows all */
    const km_host_pattern *file_hosts;
    size_t file_host_count;
    bool limits_hosts; /* it has `files`, if only an empty one, so links open no other host */
    /* NULL, unless this is the rule that was made for one of `file_hosts`. */
    const km_registry *index;
} km_registry_rule;

/* A PyPI-style index has its files and its JSON API beside /simple, not under it. */
km_slice km_registry_root(km_registry_type type, km_slice path);

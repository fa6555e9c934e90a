/* One run's cache of upstream names. Whoever dials an answer checks it first, each time. */
#pragma once

#include "proxy/wire/host_files.h"
#include "proxy/wire/loop.h"

typedef struct km_resolver km_resolver;

/* How the machine resolves names at present. */
typedef struct {
    const km_resolver_settings *settings;
    km_slice hosts_file;
} km_name_sources;

typedef enum { KM_RESOLVE_FAILED, KM_RESOLVE_WAIT, KM_RESOLVE_DONE } km_resolve_state;

km_resolver *km_resolver_new(km_loop *loop);
void km_resolver_free(km_resolver *resolver);

/* When it says to wait, `job` runs once there is an answer, and should ask again. The addresses alternate
 * between IPv4 and IPv6, in the order to try them. */
km_resolve_state km_resolve(km_resolver *resolver, const km_name_sources *sources, const km_host *host,
                            km_job *job, km_addresses *out, km_error *err);

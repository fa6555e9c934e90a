/* What a run has learnt from its registries: the releases of packages, and where their files are. */
#pragma once

#include "proxy/registry/releases.h"
#include "proxy/run.h"

enum { KM_STOCK_MAX_SITES = 16, KM_STOCK_MAX_REDIRECTS = 256 };

typedef struct {
    km_site site;
    km_registry registry;
} km_file_site;

/* Where a download that had passed was sent on to. */
typedef struct {
    km_site site;
    km_package_demand demand;
    int64_t published_s;
    size_t charged;
    char key[];
} km_redirect;

typedef struct km_stock {
    km_share *share;
    size_t charged;
    struct km_stock_page *pages; /* the oldest first */
    size_t page_bytes;
    km_file_site sites[KM_STOCK_MAX_SITES];
    size_t site_count;
    km_redirect *redirects[KM_STOCK_MAX_REDIRECTS];
    size_t redirect_count; /* ever; a new one takes the place of the oldest */

    unsigned lookups; /* under way */
    km_queue waiting; /* to begin one */
} km_stock;

/* Made when it is first needed. */
km_stock *km_stock_of(km_run *run);
/* Once the run has no exchange. */
void km_stock_close(km_run *run);

void km_stock_add_page(km_stock *stock, const km_releases *listing);
/* Did the package's page have a release with this key, when it was last read, at most `max_age_ms` ago? */
bool km_stock_find(const km_stock *stock, const km_package_demand *demand, km_slice key, uint64_t max_age_ms,
                   int64_t *published_s);

void km_stock_add_sites(km_stock *stock, const km_releases *listing);
void km_stock_add_redirect(km_stock *stock, const km_site *site, km_slice key,
                           const km_package_demand *demand, int64_t published_s);
const km_redirect *km_stock_find_redirect(const km_stock *stock, km_slice key);

/* For the verdict on a name (with a port of 0) or a connection: allows one that no rule does, if a registry
 * keeps files there. It leads nowhere by itself, as each request is decided again. */
void km_stock_admit(const km_run *run, const km_host *host, uint16_t port, km_verdict *verdict);

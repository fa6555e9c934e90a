#include "proxy/registry/stock.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"

#define MAX_PAGE_BYTES KM_MIB(32)

typedef struct km_stock_page {
    UT_hash_handle hh;
    uint64_t read_ms;
    size_t charged;
    km_slice releases; /* each is a date, and a key that ends with a NUL */
    char text[];       /* its own key, and then those */
} page;

km_stock *km_stock_of(km_run *run) {
    if (run->stock == NULL) {
        run->stock = KM_NEW(km_stock);
        run->stock->share = &run->share;
        km_share_charge(&run->share, &run->stock->charged, sizeof(km_stock));
    }
    return run->stock;
}

static void drop_page(km_stock *stock, page *known) {
    HASH_DEL(stock->pages, known);
    stock->page_bytes -= known->charged;
    km_share_charge(stock->share, &known->charged, 0);
    free(known);
}

static void drop_redirect(km_stock *stock, km_redirect *redirect) {
    if (redirect != NULL)
        km_share_charge(stock->share, &redirect->charged, 0);
    free(redirect);
}

void km_stock_close(km_run *run) {
    km_stock *stock = run->stock;
    if (stock == NULL)
        return;
    while (stock->pages != NULL)
        drop_page(stock, stock->pages);
    for (size_t i = 0; i < KM_COUNT(stock->redirects); i++)
        drop_redirect(stock, stock->redirects[i]);
    km_share_charge(&run->share, &stock->charged, 0);
    free(stock);
    run->stock = NULL;
}

static page *find_page(const km_stock *stock, const km_package_demand *demand, km_buffer *key) {
    const km_registry *registry = &demand->registry;
    km_url_add_key(&(km_site){registry->host, registry->port, registry->is_tls}, KM_SLICE(""), key);
    km_registry_add_page_path(registry, demand->package.name, key);
    page *known = NULL;
    HASH_FIND(hh, stock->pages, km_buffer_slice(key).ptr, km_buffer_len(key), known);
    return known;
}

void km_stock_add_page(km_stock *stock, const km_releases *listing) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    page *former = find_page(stock, listing->demand, &text);
    if (former != NULL)
        drop_page(stock, former);
    size_t key_len = km_buffer_len(&text);
    for (const km_release *release = listing->first; release != NULL; release = release->next) {
        km_buffer_add(&text, (km_slice){(const char *)&release->published_s, sizeof release->published_s});
        km_buffer_add(&text, km_slice_of(release->key.ptr));
        km_buffer_add_byte(&text, '\0');
    }
    size_t len = km_buffer_len(&text);
    while (stock->pages != NULL && stock->page_bytes + len > MAX_PAGE_BYTES)
        drop_page(stock, stock->pages); /* NOLINT(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
    page *added = km_alloc(sizeof *added + len);
    memcpy(added->text, km_buffer_slice(&text).ptr, len);
    added->releases = (km_slice){added->text + key_len, len - key_len};
    added->read_ms = km_loop_now_ms(stock->share->loop);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): as above */
    HASH_ADD_KEYPTR(hh, stock->pages, added->text, key_len, added);
    km_share_charge(stock->share, &added->charged, sizeof *added + len);
    stock->page_bytes += added->charged;
}

bool km_stock_find(const km_stock *stock, const km_package_demand *demand, km_slice key, uint64_t max_age_ms,
                   int64_t *published_s) {
    KM_AUTO(km_buffer_drop) km_buffer own_key = {0};
    const page *known = find_page(stock, demand, &own_key);
    if (known == NULL || km_loop_now_ms(stock->share->loop) - known->read_ms > max_age_ms)
        return false;
    for (km_slice rest = known->releases; rest.len > 0;) {
        const char *date = rest.ptr;
        rest = km_slice_skip(rest, sizeof *published_s);
        if (km_slice_eq(km_slice_cut(&rest, '\0'), key)) {
            memcpy(published_s, date, sizeof *published_s);
            return true;
        }
    }
    return false;
}

static bool has_site(const km_stock *stock, const km_site *site, const km_registry *registry) {
    for (size_t i = 0; i < stock->site_count; i++)
        if (km_site_eq(&stock->sites[i].site, site) && km_registry_eq(&stock->sites[i].registry, registry))
            return true;
    return false;
}

void km_stock_add_sites(km_stock *stock, const km_releases *listing) {
    const km_registry *registry = &listing->demand->registry;
    for (size_t i = 0; i < listing->site_count && stock->site_count < KM_COUNT(stock->sites); i++)
        if (!has_site(stock, &listing->sites[i], registry))
            stock->sites[stock->site_count++] = (km_file_site){listing->sites[i], *registry};
}

void km_stock_add_redirect(km_stock *stock, const km_site *site, km_slice key,
                           const km_package_demand *demand, int64_t published_s) {
    km_redirect *added = km_alloc(sizeof *added + key.len + 1);
    added->site = *site;
    added->demand = *demand;
    added->published_s = published_s;
    memcpy(added->key, key.ptr, key.len);
    km_share_charge(stock->share, &added->charged, sizeof *added + key.len);
    km_redirect **place = &stock->redirects[stock->redirect_count++ % KM_COUNT(stock->redirects)];
    drop_redirect(stock, *place);
    *place = added;
}

const km_redirect *km_stock_find_redirect(const km_stock *stock, km_slice key) {
    for (size_t i = 0; i < KM_COUNT(stock->redirects) && stock->redirects[i] != NULL; i++)
        if (km_slice_eq(km_slice_of(stock->redirects[i]->key), key))
            return stock->redirects[i];
    return NULL;
}

static bool is_at(const km_site *site, const km_host *host, uint16_t port) {
    return (port == 0 || site->port == port) && km_host_eq(&site->host, host);
}

static bool keeps_files_at(const km_stock *stock, const km_host *host, uint16_t port) {
    for (size_t i = 0; i < stock->site_count; i++)
        if (is_at(&stock->sites[i].site, host, port))
            return true;
    for (size_t i = 0; i < KM_COUNT(stock->redirects) && stock->redirects[i] != NULL; i++)
        if (is_at(&stock->redirects[i]->site, host, port))
            return true;
    return false;
}

void km_stock_admit(const km_run *run, const km_host *host, uint16_t port, km_verdict *verdict) {
    if (run->stock != NULL && verdict->decision == KM_DENY && keeps_files_at(run->stock, host, port))
        km_decide_linked((km_question){.task = run->task, .host = host, .has_port = port != 0, .port = port},
                         verdict);
}

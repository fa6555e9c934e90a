#include "proxy/registry/releases.h"

#include <time.h>

enum { INDEX_ENTRY_BYTES = 96 };

void km_releases_add(km_releases *listing, km_release release) {
    if (++listing->count > KM_RELEASES_MAX || listing->bytes > KM_MIB(32)) {
        listing->count = KM_RELEASES_MAX + 1;
        return;
    }
    km_release *kept = KM_ARENA_NEW(&listing->arena, km_release);
    *kept = release;
    kept->name.ptr = km_arena_text(&listing->arena, release.name);
    kept->key.ptr = km_arena_text(&listing->arena, release.key);
    *(listing->last != NULL ? &listing->last->next : &listing->first) = kept;
    listing->last = kept;
    km_index_put(&listing->by_name, &listing->arena, kept->name, kept);
    listing->bytes += sizeof *kept + release.name.len + release.key.len + INDEX_ENTRY_BYTES;
}

int64_t km_releases_date(const km_outline *outline, km_item item) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_outline_string(outline, item, &text);
    struct tm parts = {0};
    const char *rest = strptime(km_buffer_text(&text), "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest != NULL)
        rest += strspn(rest, ".0123456789");
    if (rest != NULL && *rest != '\0')
        rest = strptime(rest, "%z", &parts);
    if (rest == NULL || *rest != '\0')
        return 0;
    long offset_s = parts.tm_gmtoff;
    int64_t seconds = timegm(&parts) - offset_s;
    return KM_MAX(seconds, 0);
}

KM_RESULT km_releases_read(km_releases *listing, km_slice path, km_error *err) {
    if (listing->demand->registry.type == KM_REGISTRY_NPM)
        km_npm_read(listing);
    else
        km_pypi_read(listing, path);
    if (listing->count > KM_RELEASES_MAX)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                       "the registry's list for %s is over the limit of 100,000 releases or 32 MiB of links",
                       listing->demand->package.name);
    return KM_OK;
}

bool km_releases_lacks_dates(const km_releases *listing) {
    for (const km_release *release = listing->first; release != NULL; release = release->next)
        if (release->published_s != 0)
            return false;
    return listing->count > 0;
}

bool km_releases_keeps(km_releases *listing, const km_release *release) {
    if (km_package_is_old_enough(listing->demand, release->published_s, listing->now_s))
        return true;
    km_outline_hide(listing->page, release->item);
    listing->hidden_count++;
    if (listing->newest_hidden == NULL || release->published_s >= listing->newest_hidden->published_s)
        listing->newest_hidden = release;
    return false;
}

void km_releases_explain_hidden(const km_releases *listing, km_error *out) {
    const km_release *newest = listing->newest_hidden;
    km_package_explain_age(listing->demand, newest->name, newest->published_s, out);
}

KM_RESULT km_releases_refuse_all(const km_releases *listing, km_error *err) {
    km_releases_explain_hidden(listing, err);
    km_error_prefix(err, "no release of %s is old enough", listing->demand->package.name);
    return (km_status){err->code};
}

KM_RESULT km_releases_write(km_releases *listing, km_page_form form, km_buffer *out, km_error *err) {
    return listing->demand->registry.type == KM_REGISTRY_NPM ? km_npm_write(listing, out, err)
                                                             : km_pypi_write(listing, form, out, err);
}

void km_releases_drop(km_releases *listing) {
    km_arena_drop(&listing->arena);
    *listing = (km_releases){0};
}

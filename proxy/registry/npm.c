/* npm's full document of a package: `versions`, with their dates in `time` and their tags in `dist-tags`. */
#include "proxy/registry/releases.h"

static km_item top_member(const km_releases *listing, const char *name) {
    return km_outline_member(listing->page, KM_ROOT_ITEM, name);
}

static km_release *find(const km_releases *listing, km_slice version) {
    return version.len > 0 ? km_index_get(&listing->by_name, version) : NULL;
}

void km_npm_read(km_releases *listing) {
    const km_outline *page = listing->page;
    km_item versions = top_member(listing, "versions");
    km_item times = top_member(listing, "time");
    KM_EACH_ITEM(item, page, versions) {
        km_slice version = km_outline_name(page, item);
        km_releases_add(listing, (km_release){.name = version, .key = version, .item = item});
    }
    KM_EACH_ITEM(item, page, times) {
        km_release *release = find(listing, km_outline_name(page, item));
        if (release != NULL)
            release->published_s = km_releases_date(page, item);
    }
}

static bool is_hidden(const km_releases *listing, const km_release *release) {
    return release != NULL && km_outline_is_hidden(listing->page, release->item);
}

static bool is_prerelease(km_slice version) {
    return km_slice_has(km_slice_cut(&version, '+'), '-');
}

static uint64_t take_number(km_slice *version) {
    km_slice part = km_slice_cut(version, '.');
    part = km_slice_cut(&part, '-');
    uint64_t number = 0;
    return km_slice_number(km_slice_cut(&part, '+'), UINT64_MAX, &number) ? number : 0;
}

/* By major, minor and patch alone. */
static int compare_versions(km_slice a, km_slice b) {
    for (int i = 0; i < 3; i++) {
        uint64_t of_a = take_number(&a);
        uint64_t of_b = take_number(&b);
        if (of_a != of_b)
            return of_a < of_b ? -1 : 1;
    }
    return 0;
}

static bool is_better_latest(const km_release *candidate, const km_release *best) {
    if (is_prerelease(candidate->name) != is_prerelease(best->name))
        return is_prerelease(best->name);
    int order = compare_versions(candidate->name, best->name);
    return order != 0 ? order > 0 : candidate->published_s > best->published_s;
}

/* The publisher has passed over whatever is higher than its own choice. */
static const km_release *latest_before(const km_releases *listing, const km_release *latest) {
    const km_release *best = NULL;
    for (const km_release *release = listing->first; release != NULL; release = release->next)
        if (!is_hidden(listing, release) && compare_versions(release->name, latest->name) <= 0 &&
            (best == NULL || is_better_latest(release, best)))
            best = release;
    return best;
}

/* Returns what the tag `wanted` then stands for, if there is such a tag. */
static const km_release *move_tags(km_releases *listing, km_slice wanted) {
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    km_item tags = top_member(listing, "dist-tags");
    km_item latest = km_outline_member(listing->page, tags, "latest");
    const km_release *found = NULL;
    KM_EACH_ITEM(tag, listing->page, tags) {
        const km_release *release = find(listing, km_outline_string(listing->page, tag, &space));
        if (is_hidden(listing, release)) {
            const km_release *earlier = tag == latest ? latest_before(listing, release) : NULL;
            release = earlier != NULL ? earlier : release;
            if (earlier != NULL)
                km_outline_put_name(listing->page, tag, earlier->item);
            else
                km_outline_hide(listing->page, tag);
        }
        if (km_slice_eq(km_outline_name(listing->page, tag), wanted))
            found = release;
    }
    return found;
}

static KM_RESULT write_version(const km_releases *listing, const km_release *release, km_buffer *out,
                               km_error *err) {
    if (release != NULL && !is_hidden(listing, release)) {
        km_outline_write(listing->page, release->item, out);
        return KM_OK;
    }
    if (release != NULL)
        km_package_explain_age(listing->demand, release->name, release->published_s, err);
    else
        km_package_explain_age(listing->demand, km_slice_of(listing->demand->package.release), 0, err);
    return (km_status){err->code};
}

KM_RESULT km_npm_write(km_releases *listing, km_buffer *out, km_error *err) {
    const km_package *package = &listing->demand->package;
    for (const km_release *release = listing->first; release != NULL; release = release->next)
        km_releases_keeps(listing, release);
    km_item times = top_member(listing, "time");
    KM_EACH_ITEM(item, listing->page, times) {
        if (is_hidden(listing, find(listing, km_outline_name(listing->page, item))))
            km_outline_hide(listing->page, item);
    }
    km_slice wanted = km_slice_of(package->release);
    const km_release *tagged = move_tags(listing, wanted);
    if (package->part == KM_PACKAGE_VERSION)
        return write_version(listing, tagged != NULL ? tagged : find(listing, wanted), out, err);
    if (listing->count > 0 && listing->hidden_count == listing->count)
        return km_releases_refuse_all(listing, err);
    km_outline_write(listing->page, KM_ROOT_ITEM, out);
    return KM_OK;
}

/* A project's page in the JSON of PEP 691 and PEP 700, and its documents in PyPI's JSON API. */
#include "proxy/registry/html.h"
#include "proxy/registry/releases.h"
#include "rules/path.h"

static int64_t date_of_file(const km_outline *page, km_item file) {
    static const char *const names[] = {"upload-time", "upload_time_iso_8601", "upload_time"};
    km_item date = 0;
    for (size_t i = 0; i < KM_COUNT(names) && date == 0; i++)
        date = km_outline_member(page, file, names[i]);
    return km_releases_date(page, date);
}

static void note_site(km_releases *listing, const km_site *site) {
    for (size_t i = 0; i < listing->site_count; i++)
        if (km_site_eq(&listing->sites[i], site))
            return;
    if (listing->site_count < KM_COUNT(listing->sites))
        listing->sites[listing->site_count++] = *site;
}

static bool is_file_of(const char *project, km_slice target, km_package *out) {
    return km_pypi_read_sent_file(km_slice_cut(&target, '?'), out) && strcmp(out->name, project) == 0;
}

/* A client goes by the name in the link. One that is another project's, or none's, could never be fetched. */
static void read_files(km_releases *listing, km_item files, km_slice path) {
    const km_registry *registry = &listing->demand->registry;
    km_outline *page = listing->page;
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    KM_AUTO(km_buffer_drop) km_buffer target = {0};
    KM_AUTO(km_buffer_drop) km_buffer key = {0};
    KM_EACH_ITEM(item, page, files) {
        km_slice link = km_outline_string(page, km_outline_member(page, item, "url"), &space);
        km_site site = {registry->host, registry->port, registry->is_tls};
        km_package file;
        km_buffer_clear(&key);
        if (!km_url_resolve(&site, path, link, &target) ||
            !is_file_of(listing->demand->package.name, km_buffer_slice(&target), &file) ||
            !km_url_add_key(&site, km_buffer_slice(&target), &key)) {
            km_outline_hide(page, item);
            continue;
        }
        note_site(listing, &site);
        km_releases_add(listing, (km_release){.name = km_slice_of(file.release),
                                              .key = km_buffer_slice(&key),
                                              .published_s = date_of_file(page, item),
                                              .item = item});
    }
}

void km_pypi_read(km_releases *listing, km_slice path) {
    const km_outline *page = listing->page;
    if (listing->demand->package.part != KM_PACKAGE_API) {
        read_files(listing, km_outline_member(page, KM_ROOT_ITEM, "files"), path);
        return;
    }
    km_item versions = km_outline_member(page, KM_ROOT_ITEM, "releases");
    KM_EACH_ITEM(version, page, versions) {
        read_files(listing, version, path);
    }
    read_files(listing, km_outline_member(page, KM_ROOT_ITEM, "urls"), path);
}

void km_releases_take_dates(km_releases *listing, const km_outline *api) {
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    km_item versions = km_outline_member(api, KM_ROOT_ITEM, "releases");
    KM_EACH_ITEM(version, api, versions) {
        KM_EACH_ITEM(file, api, version) {
            km_slice name = km_outline_string(api, km_outline_member(api, file, "filename"), &space);
            km_release *release = name.len > 0 ? km_index_get(&listing->by_name, name) : NULL;
            if (release != NULL)
                release->published_s = date_of_file(api, file);
        }
    }
}

/* Hides the files that are too new, and the entries of `versions` that had no others. */
static void hide_new_files(km_releases *listing) {
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    km_index by_version = {0}; /* to a file that is kept, if any is */
    for (const km_release *file = listing->first; file != NULL; file = file->next) {
        km_slice project;
        km_slice version;
        bool is_kept = km_releases_keeps(listing, file);
        if (km_pypi_split_file_name(file->name, &project, &version) &&
            (is_kept || km_index_get(&by_version, version) == NULL))
            km_index_put(&by_version, &listing->arena, version, file);
    }
    km_item versions = km_outline_member(listing->page, KM_ROOT_ITEM, "versions");
    KM_EACH_ITEM(item, listing->page, versions) {
        km_slice version = km_outline_string(listing->page, item, &space);
        const km_release *file = version.len > 0 ? km_index_get(&by_version, version) : NULL;
        if (file != NULL && km_outline_is_hidden(listing->page, file->item))
            km_outline_hide(listing->page, item);
    }
}

static bool is_emptied(const km_outline *page, km_item files) {
    KM_EACH_ITEM(file, page, files) {
        if (!km_outline_is_hidden(page, file))
            return false;
    }
    return km_outline_next(page, files, 0) != 0;
}

/* A final release that is not yanked counts before any other, and then the one that began last. */
static int64_t rank_as_latest(const km_outline *page, km_item version) {
    km_item file = km_outline_next(page, version, 0);
    km_slice name = km_outline_name(page, version);
    bool is_final = !km_slice_has(name, 'a') && !km_slice_has(name, 'b') && !km_slice_has(name, 'c') &&
                    !km_slice_contains(name, KM_SLICE("dev"));
    bool is_yanked =
        km_slice_eq(km_outline_value(page, km_outline_member(page, file, "yanked")), KM_SLICE("true"));
    return file == 0 ? 0 : date_of_file(page, file) + (is_final && !is_yanked ? INT64_C(1) << 48 : 0);
}

/* `info` and `urls` are about the latest version. False if that is too new, and no other can stand in. */
static bool move_latest(km_outline *page) {
    km_item versions = km_outline_member(page, KM_ROOT_ITEM, "releases");
    km_item best = 0;
    int64_t best_rank = 0;
    KM_EACH_ITEM(version, page, versions) {
        int64_t rank = rank_as_latest(page, version);
        if (is_emptied(page, version)) {
            km_outline_hide(page, version);
        } else if (rank > best_rank) {
            best = version;
            best_rank = rank;
        }
    }
    km_item files = km_outline_member(page, KM_ROOT_ITEM, "urls");
    if (!is_emptied(page, files))
        return true;
    km_item info = km_outline_member(page, KM_ROOT_ITEM, "info");
    if (best != 0) {
        km_outline_put_value(page, files, best);
        km_outline_put_name(page, km_outline_member(page, info, "version"), best);
    }
    return best != 0;
}

KM_RESULT km_pypi_write(km_releases *listing, km_page_form form, km_buffer *out, km_error *err) {
    const km_package *package = &listing->demand->package;
    hide_new_files(listing);
    bool has_any = listing->hidden_count < listing->count;
    if (package->part == KM_PACKAGE_API && listing->hidden_count > 0)
        has_any = move_latest(listing->page) && has_any;
    if (listing->hidden_count > 0 && !has_any && package->release[0] == '\0')
        return km_releases_refuse_all(listing, err);
    if (listing->hidden_count > 0 && !has_any) {
        km_releases_explain_hidden(listing, err);
        return (km_status){err->code};
    }
    if (form == KM_PAGE_HTML)
        return km_html_write(listing, out, err);
    km_outline_write(listing->page, KM_ROOT_ITEM, out);
    return KM_OK;
}

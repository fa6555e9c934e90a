/* The releases that a package's page lists, and that page without those that are too new. */
#pragma once

#include "proxy/registry/outline.h"
#include "proxy/registry/url.h"
#include "rules/index.h"
#include "rules/registry/demand.h"

enum { KM_RELEASES_MAX = 100000, KM_RELEASES_MAX_SITES = 8 };

/* One of npm's versions, or of PyPI's files. */
typedef struct km_release {
    km_slice name;       /* the version, or the file's name */
    km_slice key;        /* what a download is known by: the version, or the file's URL as a key */
    int64_t published_s; /* 0 for no date */
    km_item item;
    struct km_release *next;
} km_release;

/* Set the first three, and leave the rest zero. */
typedef struct {
    const km_package_demand *demand;
    km_outline *page;
    int64_t now_s;

    km_release *first, *last;
    size_t count, bytes;
    km_index by_name;
    km_site sites[KM_RELEASES_MAX_SITES]; /* that its files are on */
    size_t site_count;
    km_arena arena;

    size_t hidden_count;
    const km_release *newest_hidden;
} km_releases;

typedef enum { KM_PAGE_JSON, KM_PAGE_SIMPLE_JSON, KM_PAGE_HTML } km_page_form;

/* `path` is the page's, from which its links start. */
KM_RESULT km_releases_read(km_releases *listing, km_slice path, km_error *err);
/* Does it list files, and give none a date? So it is with HTML. */
bool km_releases_lacks_dates(const km_releases *listing);
/* Takes the dates from the project's document in PyPI's JSON API. */
void km_releases_take_dates(km_releases *listing, const km_outline *api);
/* Fails if nothing is left of what was asked for. */
KM_RESULT km_releases_write(km_releases *listing, km_page_form form, km_buffer *out, km_error *err);
/* After that, and only if it hid any: says what. */
void km_releases_explain_hidden(const km_releases *listing, km_error *out);
void km_releases_drop(km_releases *listing);

/* For npm.c and pypi.c. */
/* Copies the texts. */
void km_releases_add(km_releases *listing, km_release release);
/* Hides the release if it is too new. */
bool km_releases_keeps(km_releases *listing, const km_release *release);
/* From a string in RFC 3339, where no zone means UTC; else 0. */
int64_t km_releases_date(const km_outline *outline, km_item item);
KM_RESULT km_releases_refuse_all(const km_releases *listing, km_error *err);

void km_npm_read(km_releases *listing);
KM_RESULT km_npm_write(km_releases *listing, km_buffer *out, km_error *err);
void km_pypi_read(km_releases *listing, km_slice path);
KM_RESULT km_pypi_write(km_releases *listing, km_page_form form, km_buffer *out, km_error *err);

/* A registry's page: JSON stays JSON, and what is left of it has no release that is too new. Any bytes are
 * also read as a request's path. */
#include "base/control/message.h"
#include "proxy/registry/html.h"
#include "tests/fuzz/fuzz.h"

static bool is_json(km_slice text) {
    KM_AUTO(km_json_drop)
    json_t *root =
        json_loadb(text.len > 0 ? text.ptr : "", text.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    return root != NULL;
}

/* Returns how many releases it hid, or -1 if it refused the page. */
static long filter(const km_package_demand *demand, km_slice text, km_page_form form, km_buffer *out) {
    KM_AUTO(km_outline_drop)
    km_outline page = {.max_depth = demand->registry.type == KM_REGISTRY_NPM ? 2 : KM_OUTLINE_MAX_DEPTH};
    km_buffer_add(&page.text, text);
    km_error err;
    size_t step = 1 + fuzz_seed_of(text) % 64;
    for (bool is_done = false; !is_done;)
        if (km_failed(km_outline_scan(&page, step, &is_done, &err)))
            return -1;
    KM_AUTO(km_releases_drop) km_releases listing = {.demand = demand, .page = &page, .now_s = 1600000000};
    if (km_failed(km_releases_read(&listing, KM_SLICE("/simple/a/"), &err)))
        return -1;
    if (km_releases_lacks_dates(&listing) && form == KM_PAGE_HTML)
        km_releases_take_dates(&listing, &page);
    return km_failed(km_releases_write(&listing, form, out, &err)) ? -1 : (long)listing.hidden_count;
}

static void check_page(km_registry_type type, km_package_part part, km_slice text) {
    km_package_demand demand = {.registry.type = type, .package = {part, "a", ""}, .min_age_ms = 1000};
    KM_AUTO(km_buffer_drop) km_buffer once = {0};
    KM_AUTO(km_buffer_drop) km_buffer twice = {0};
    if (filter(&demand, text, KM_PAGE_JSON, &once) < 0 || !is_json(text))
        return;
    REQUIRE(is_json(km_buffer_slice(&once)));
    REQUIRE(filter(&demand, km_buffer_slice(&once), KM_PAGE_JSON, &twice) == 0);
    if (type == KM_REGISTRY_PYPI)
        filter(&demand, text, KM_PAGE_HTML, &twice);
}

static void check_path(km_slice path) {
    km_package package;
    km_npm_read_path(path, &package);
    REQUIRE(!fuzz_has_control(km_slice_of(package.name)) && !fuzz_has_control(km_slice_of(package.release)));
    km_pypi_read_path(&(km_registry_rule){.pages = KM_SLICE_INIT("/simple")}, path, &package);
    REQUIRE(strpbrk(package.name, "/._%") == NULL && strpbrk(package.release, "/<&") == NULL);
}

static void check(km_slice input) {
    check_page(KM_REGISTRY_NPM, KM_PACKAGE_PAGE, input);
    check_page(KM_REGISTRY_PYPI, KM_PACKAGE_PAGE, input);
    check_page(KM_REGISTRY_PYPI, KM_PACKAGE_API, input);
    KM_AUTO(km_buffer_drop) km_buffer json = {0};
    km_html_to_json(input, "a", SIZE_MAX, &json);
    REQUIRE(is_json(km_buffer_slice(&json)));
    check_page(KM_REGISTRY_PYPI, KM_PACKAGE_PAGE, km_buffer_slice(&json));
    check_path(input);
}

FUZZ(check)

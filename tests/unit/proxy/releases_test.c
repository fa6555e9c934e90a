#include "proxy/registry/html.h"
#include "tests/unit/base/rig.h"

#define OLD "'2020-01-01T00:00:00.000Z'"
#define NEW "'2020-01-09T23:00:00-02:00'"
#define NOW_S 1578787199 /* a second before the 12th */
#define NPM(part, release)                                                                                   \
    {                                                                                                        \
        .registry.type = KM_REGISTRY_NPM, .package = { part, "a", release }                                  \
    }
#define PYPI(part)                                                                                           \
    {                                                                                                        \
        .registry.type = KM_REGISTRY_PYPI, .package = { part, "a", "" }                                      \
    }

/* The cases have ' for ". */
static void add_quoted(km_buffer *out, const char *text) {
    for (; *text != '\0'; text++)
        km_buffer_add_byte(out, (char)(*text == '\'' ? '"' : *text));
}

static KM_RESULT filter(km_package_demand demand, km_outline *page, km_page_form form, km_buffer *out,
                        km_error *err) {
    demand.min_age_ms = UINT64_C(2) * 86400 * 1000;
    assert_true(km_host_parse(KM_SLICE("r.test"), &demand.registry.host));
    for (bool is_done = false; !is_done;)
        KM_TRY(km_outline_scan(page, 3, &is_done, err));
    KM_AUTO(km_releases_drop) km_releases listing = {.demand = &demand, .page = page, .now_s = NOW_S};
    KM_TRY(km_releases_read(&listing, KM_SLICE("/simple/a/"), err));
    return km_releases_write(&listing, form, out, err);
}

/* `expected` is the page that results, or a part of the error. */
static void expect(km_package_demand demand, const char *text, km_page_form form, const char *expected) {
    KM_AUTO(km_outline_drop)
    km_outline page = {.max_depth = demand.registry.type == KM_REGISTRY_NPM ? 2 : KM_OUTLINE_MAX_DEPTH};
    KM_AUTO(km_buffer_drop) km_buffer given = {0};
    KM_AUTO(km_buffer_drop) km_buffer wanted = {0};
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    add_quoted(text[0] == '<' ? &given : &page.text, text);
    add_quoted(&wanted, expected);
    if (text[0] == '<')
        km_html_to_json(km_buffer_slice(&given), "a", SIZE_MAX, &page.text);
    km_error err;
    const char *result =
        km_failed(filter(demand, &page, form, &out, &err)) ? err.reason : km_buffer_text(&out);
    if (expected[0] == '{' || strstr(result, km_buffer_text(&wanted)) == NULL)
        assert_string_equal(result, km_buffer_text(&wanted));
}

static const char packument[] =
    "{'dist-tags': {'next': '3.0.0-b', 'latest': '2.0.0', 'lts': '1.9.0'}, 'readme': '}\\\\\\',[',"
    " 'versions': {'2.0.0': {}, '1.10.0': {'x': [1, {}]}, '1.9.0': 1, '1.11.0-a': 2, '9.0.0': 3, '3.0.0-b': "
    "4},"
    " 'time': {'created': " OLD ", '1.10.0': " OLD ", '1.9.0': " OLD ", '1.11.0-a': " OLD ", '9.0.0': " OLD
    ", '2.0.0': " NEW ", '3.0.0-b': 'soon'}}";

TEST(latest_moves_back_to_the_highest_stable_version_below_it) {
    expect((km_package_demand)NPM(KM_PACKAGE_PAGE, ""), packument, KM_PAGE_JSON,
           "{'dist-tags':{'latest':'1.10.0','lts':'1.9.0'},'readme':'}\\\\\\',[',"
           "'versions':{'1.10.0':{'x': [1, {}]},'1.9.0':1,'1.11.0-a':2,'9.0.0':3},"
           "'time':{'created':" OLD ",'1.10.0':" OLD ",'1.9.0':" OLD ",'1.11.0-a':" OLD ",'9.0.0':" OLD "}}");
    expect((km_package_demand)NPM(KM_PACKAGE_VERSION, "latest"), packument, KM_PAGE_JSON, "{'x': [1, {}]}");
    expect((km_package_demand)NPM(KM_PACKAGE_VERSION, "2.0.0"), packument, KM_PAGE_JSON,
           "a@2.0.0 is too new, from 2020-01-10 01:00 UTC");
    expect((km_package_demand)NPM(KM_PACKAGE_VERSION, "next"), packument, KM_PAGE_JSON,
           "a@3.0.0-b has no date");
}

TEST(a_page_with_nothing_left_or_that_is_broken_is_refused) {
    static const char *const cases[][2] = {{"{'versions': {'1.0.0': {}}}", "no release of a is old enough"},
                                           {"{'time': {'unpublished': {}}}", "{'time':{'unpublished':{}}}"},
                                           {"", "not a whole JSON object"},
                                           {"[]", "not a whole JSON object"},
                                           {"{'a': '}", "not a whole JSON object"},
                                           {"{}}", "not a whole JSON object"}};
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        expect((km_package_demand)NPM(KM_PACKAGE_PAGE, ""), cases[i][0], KM_PAGE_JSON, cases[i][1]);
}

TEST(html_and_json_say_the_same) {
    static const char html[] =
        "<!-- <a href=a-0.1.zip data-upload-time=" OLD "> --><abbr href=a-0.2.zip><a name=top>"
        "<A HREF='../a-1%2Bb.zip#md5=0f' data-requires-python='&gt;=3,&#x3c;4' data-yanked\n"
        " data-dist-info-metadata=sha256=ab data-upload-time=" OLD ">x</A><a href=a-2.zip>";
    expect((km_package_demand)PYPI(KM_PACKAGE_PAGE), html, KM_PAGE_SIMPLE_JSON,
           "{'meta':{'api-version':'1.0'},'name':'a','files':[{'url':'../a-1%2Bb.zip','hashes':{'md5':'0f'},"
           "'filename':'a-1+b.zip','requires-python':'>=3,<4','yanked':true,'core-metadata':{'sha256':'ab'},"
           "'upload-time':" OLD "}]}");
    expect((km_package_demand)PYPI(KM_PACKAGE_PAGE),
           "{'files': [{'url': '\\/a-1.zip', 'hashes': {'md5': '0', 'sha256': 'f'}, 'yanked': '\\'><a>',"
           " 'requires-python': null, 'core-metadata': true, 'upload-time': " OLD "}, {'url': 'a-2.zip'}]}",
           KM_PAGE_HTML,
           "<body>\n<a href='/a-1.zip#sha256=f' data-yanked='&#34;&#62;&#60;a&#62;' data-core-metadata='true'"
           " data-dist-info-metadata='true' data-upload-time=" OLD ">a-1.zip</a><br>\n</body>");
}

TEST(escaping_takes_a_page_no_further_than_the_limit) {
    KM_AUTO(km_outline_drop) km_outline page = {.max_depth = KM_OUTLINE_MAX_DEPTH};
    add_quoted(&page.text, "{'files': [{'url': 'a-1.zip', 'upload-time': " OLD ", 'yanked': '");
    memset(km_buffer_reserve(&page.text, KM_MIB(14)), '<', KM_MIB(14));
    km_buffer_commit(&page.text, KM_MIB(14));
    add_quoted(&page.text, "'}]}");
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    km_error err;
    assert_true(km_failed(filter((km_package_demand)PYPI(KM_PACKAGE_PAGE), &page, KM_PAGE_HTML, &out, &err)));
    assert_non_null(strstr(err.reason, "over the limit of 64 MiB"));
    assert_true(km_buffer_len(&out) < KM_MIB(65));
}

#define FILE_OF(name, date) "{'url':'a-" name ".zip','upload_time':" date "}"
#define OLD_RELEASES "'0':[],'1':[" FILE_OF("1", OLD) "],'2b':[" FILE_OF("2b", "'2020-01-02T00:00:00'") "]"

TEST(the_json_api_falls_back_to_the_last_final_release) {
    expect((km_package_demand)PYPI(KM_PACKAGE_API),
           "{'info':{'version':'2'},'urls':[" FILE_OF("2", NEW) "],'releases':{" OLD_RELEASES
                                                                ",'2':[" FILE_OF("2", NEW) "]}}",
           KM_PAGE_JSON,
           "{'info':{'version':'1'},'urls':[" FILE_OF("1", OLD) "],'releases':{" OLD_RELEASES "}}");
    km_package_demand of_version = PYPI(KM_PACKAGE_API);
    of_version.package.release[0] = '2';
    expect(of_version, "{'urls':[" FILE_OF("2", NEW) "]}", KM_PAGE_JSON, "a-2.zip is too new");
}

TEST(a_link_is_followed_as_a_client_would) {
    static const char *const cases[][2] = {{"f#x", "https://r.test:443/s/a/f"},
                                           {"../../../p/./q/../f?a=%2B", "https://r.test:443/p/f?a=+"},
                                           {"/f", "https://r.test:443/f"},
                                           {"//F.test:8/f", "https://f.test:8/f"},
                                           {"HTTP://u:p@f.test/f", "http://f.test:80/f"},
                                           {"file:///f", ""},
                                           {"https://a b/f", ""},
                                           {"f%00", ""},
                                           {"", ""}};
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_site site = {.port = 443, .is_tls = true};
        assert_true(km_host_parse(KM_SLICE("r.test"), &site.host));
        KM_AUTO(km_buffer_drop) km_buffer target = {0};
        KM_AUTO(km_buffer_drop) km_buffer key = {0};
        bool is_followed = km_url_resolve(&site, KM_SLICE("/s/a/"), km_slice_of(cases[i][0]), &target) &&
                           km_url_add_key(&site, km_buffer_slice(&target), &key);
        assert_string_equal(is_followed ? km_buffer_text(&key) : "", cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(latest_moves_back_to_the_highest_stable_version_below_it),
        cmocka_unit_test(a_page_with_nothing_left_or_that_is_broken_is_refused),
        cmocka_unit_test(html_and_json_say_the_same),
        cmocka_unit_test(escaping_takes_a_page_no_further_than_the_limit),
        cmocka_unit_test(the_json_api_falls_back_to_the_last_final_release),
        cmocka_unit_test(a_link_is_followed_as_a_client_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "audit/report/instant.h"
#include "tests/unit/audit/script.h"

#define S KM_SLICE_INIT
#define TRACE_ID "4bf92f3577b34da6a3ce929d0e0e4736"

/* The `seq` of each record that is found. */
static void expect_found(const km_buffer *log, km_filter filter, const char *expected) {
    KM_AUTO(km_buffer_drop) km_buffer found = {0};
    for (km_slice rest =
             km_slice_of(script_shown((viewing){.make_view = km_view_json, .filter = filter}, log));
         rest.len > 0;) {
        km_slice line = km_slice_skip(km_slice_cut(&rest, '\n'), strlen("{\"v\":1,\"seq\":"));
        km_slice seq = km_slice_cut(&line, ',');
        km_buffer_format(&found, "%s%.*s", km_buffer_len(&found) > 0 ? " " : "", KM_SLICE_ARGS(seq));
    }
    assert_string_equal(km_buffer_text(&found), expected);
}

static void filters_find_records_with_what_came_of_them(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "ab run 'keys':{'KEY':'11'}",
           "ab request " ALLOW "'conn':1,'req':1,'host':'api.example.test','secrets':['KEY']",
           "ac request " ALLOW "'conn':1,'req':1,'host':'notexample.test','secrets':['KEY2'],'tool':'t'",
           "ac response 'conn':1,'req':1,'trace':'00-" TRACE_ID "-00f067aa0ba902b7-01'",
           "ab response 'conn':1,'req':1,'trace':'job-7'",
           "ab request " ASK "'conn':1,'req':2,'host':'Example.TEST.','path':'/KEY'",
           "ab approval " DENY("approval-denied") "'conn':1,'req':2",
           "ab connect " ALLOW "'conn':2,'protocol':'tcp','host':'db.test'", "ab close 'conn':2",
           "ab exec " ASK "'approval':'f1'", "ab approval " ALLOW "'approval':'f1'",
           "ab fetch " ALLOW "'fetch':2,'host':'auth.test','secrets':['KEY']", "ab fetched 'fetch':2",
           "ab exit");
    static const struct {
        km_filter filter;
        const char *found;
    } cases[] = {
        {{.run = S("a")}, "1 2 3 4 5 6 7 8 9 10 11 12 13 14"},
        {{.run = S("ac")}, "3 4"},
        {{.run = S("a"), .is_run_whole = true}, ""},
        {{.run = S("b")}, ""},
        {{.task = S("ac")}, "3 4"},
        {{.task = S("a")}, ""},
        {{.tool = S("t")}, "3 4"},
        {{.trace = S("job-7")}, "5"},
        {{.trace = S("job")}, ""},
        {{.trace = S(TRACE_ID)}, "4"},
        {{.trace = S("00-" TRACE_ID "-1111111111111111-00")}, "4"},
        {{.host = S("example.test")}, "2 5 6 7"},
        {{.host = S("api.example.test")}, "2 5"},
        {{.host = S("db.test")}, "8 9"},
        {{.secret = S("KEY")}, "1 2 5 12 13"},
        {{.secret = S("KEY2")}, "3 4"},
        {{.decision = S("allow")}, "2 3 4 5 8 9 11 12 13"},
        {{.decision = S("escalate")}, "6 7 10 11"},
        {{.decision = S("deny"), .host = S("example.test")}, "7"},
        {{.decision = S("deny"), .host = S("db.test")}, ""},
        {{.since_ms = SCRIPT_START_MS + 13000}, "13 14"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        expect_found(&log, cases[i].filter, cases[i].found);
}

static void a_refused_request_is_found_with_its_alert(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "a request " DENY("secret-wrong-host") "'req':1", "b alert 'req':1", "a alert 'req':2",
           "a alert 'req':1", "a dns " DENY("host-not-allowed") "'type':'A'", "a alert 'signal':'files'");
    expect_found(&log, (km_filter){.decision = S("deny")}, "1 4 5");
}

static void an_unusual_spelling_is_found_all_the_same(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "a dns 'host':'\\u0078.test'", "a dns 'ho\\u0073t':'x.test'", "a dns 'host' : 'x.test'",
           "a dns 'host':'y.test','host':'x.test'", "a dns 'host':'x.test','host':'y.test'",
           "a dns 'host':'x.test','host':1", "a dns 'secrets':['\\u004b']", "a dns 'run':'b'");
    expect_found(&log, (km_filter){.host = S("x.test")}, "1 2 3 4");
    expect_found(&log, (km_filter){.secret = S("K")}, "7");
    expect_found(&log, (km_filter){.run = S("b")}, "8");
}

static void a_damaged_line_is_named_though_it_would_not_match(void **state) {
    (void)state;
    static const char *const damaged[] = {
        "a dns 'a':01", "a dns 'a':1,",   "a dns 'a':'\xff'",          "a dns 'a':'\t'", "a dns 'a':[,]",
        "a dns 'a':1}", "a dns 'a':'\\'", "a dns 'time':'2026-02-30'", "a dns 'kind':1", " dns"};
    for (size_t i = 0; i < KM_COUNT(damaged); i++) {
        KM_AUTO(km_buffer_drop) km_buffer log = {0};
        SCRIPT(&log, "a dns", damaged[i], "a dns 'host':'x.test'");
        const char *shown =
            script_shown((viewing){.make_view = km_view_json, .filter = {.host = S("x.test")}}, &log);
        assert_holds(shown, "keymoat: log:2: ");
        assert_holds(shown, "\"seq\":3");
    }
}

static void keymoats_own_records_need_no_parser(void **state) {
    log_rig *rig = *state;
    km_record_begin(rig->chain, "request", RIG_TIME_MS);
    km_record_text(rig->chain, "host", KM_SLICE("x.test"));
    km_record_list(rig->chain, "secrets", (const char *[]){"A", "B"}, 2);
    km_record_number(rig->chain, "req", 10);
    km_record_end(rig->chain);
    km_glancer *glancer = km_glancer_new();
    km_event event;
    assert_true(km_glance(glancer, km_slice_trim(km_slice_of(rig_flushed(rig))), &event));
    assert_true(km_slice_is(event.host, "x.test") && km_slice_is(event.run, "a") &&
                event.time_ms == RIG_TIME_MS);
    km_glancer_free(glancer);
}

static void the_oldest_open_requests_are_forgotten_and_counted(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    for (int req = 1; req <= 2100; req++) {
        km_buffer_clear(&text);
        km_buffer_format(&text, "a request " ALLOW "'req':%d,'host':'x.test','path':'%8000s'", req, "");
        SCRIPT(&log, km_buffer_text(&text));
    }
    SCRIPT(&log, "a response 'req':1,'sent':1", "a response 'req':2100,'sent':20");
    km_coverage coverage =
        viewing_run((viewing){.make_view = km_view_summary_json}, km_buffer_slice(&log), &text);
    assert_in_range(coverage.forgotten, 1, 300);
    assert_holds(km_buffer_text(&text), "\"requests\":2100,");
    assert_holds(km_buffer_text(&text), "\"sent\":20,");
}

static void times_are_read_in_each_form_and_only_if_they_exist(void **state) {
    (void)state;
    static const char *const same[] = {"2026-12-25T09:30:00.000Z", "2026-12-25 09:30",
                                       "2026-12-25T09:30:00.0009Z", "2026-12-25T11:00+01:30",
                                       "2026-12-24T23:30:00-10:00"};
    static const char *const wrong[] = {"",
                                        "2026-12",
                                        "2026-13-01",
                                        "2026-02-29",
                                        "2100-02-29",
                                        "2026-12-00",
                                        "1969-12-31",
                                        "2026-12-25T",
                                        "2026-12-25T24:00",
                                        "2026-12-25T09:30:00.Z",
                                        "2026-12-25T09:30Zx"};
    uint64_t ms = 0;
    for (size_t i = 0; i < KM_COUNT(same); i++)
        assert_true(km_instant_parse(km_slice_of(same[i]), &ms) && ms == SCRIPT_START_MS);
    for (size_t i = 0; i < KM_COUNT(wrong); i++)
        assert_false(km_instant_parse(km_slice_of(wrong[i]), &ms));
    for (uint64_t day = 0; day < 50000; day++)
        assert_true(km_instant_parse(km_slice_of(km_instant_format(day * KM_DAY_MS).date), &ms) &&
                    ms == day * KM_DAY_MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_find_records_with_what_came_of_them),
        cmocka_unit_test(a_refused_request_is_found_with_its_alert),
        cmocka_unit_test(an_unusual_spelling_is_found_all_the_same),
        cmocka_unit_test(a_damaged_line_is_named_though_it_would_not_match),
        WITH_RIG(keymoats_own_records_need_no_parser),
        cmocka_unit_test(the_oldest_open_requests_are_forgotten_and_counted),
        cmocka_unit_test(times_are_read_in_each_form_and_only_if_they_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

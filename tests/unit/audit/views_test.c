#include "audit/report/tally.h"
#include "tests/unit/audit/script.h"

#define GET(req, host)                                                                                       \
    "'conn':1,'req':" #req ",'host':'" host "','port':443,'method':'GET','path':'/" #req "'"
#define KEYED(req, host) GET(req, host) ",'secrets':['KEY']"

static const viewing timeline = {.make_view = km_view_timeline}, summary = {.make_view = km_view_summary},
                     rows = {.make_view = km_view_summary_json};

static void the_timeline_joins_responses_and_folds_what_is_routine(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "a dns " ALLOW "'host':'x.test'",
           "a connect " ALLOW "'conn':1,'protocol':'https','host':'x.test','port':443",
           "a request " ALLOW KEYED(1, "x.test"), "a request " ALLOW GET(2, "x.test"), "a usage",
           "a response 'req':2,'status':404,'sent':0,'received':1536,'ms':1250",
           "a response 'req':1,'aborted':'reset'", "a dns " DENY("no") "'host':'y.test','type':'A'",
           "a connect " DENY("no") "'conn':1,'host':'y.test'",
           "a request " DENY("no") GET(3, "y.test") ",'rule':'deny[0]','reason':'why not'",
           "a dns " DENY("no") "'host':'z.test','type':'A'",
           "a dns " DENY("no") "'host':'z.test','type':'AAAA'",
           "a connect " ALLOW "'conn':2,'protocol':'https','host':'x.test','port':443", "a checkpoint",
           "a usage 'lost':2", "b novel 'n':1.5,'list':['x',null],'map':{'k':true}",
           "a exec " ALLOW "'program':'/bin/dash','argv':['sh','a b']");
    assert_string_equal(
        script_shown(timeline, &log),
        "2026-12-25 UTC\n"
        "09:30:03.000  a         allow request   GET x.test/1  key KEY  -> no answer\n"
        "                                        cut short: reset\n"
        "09:30:04.000  a         allow request   GET x.test/2  -> 404  1.2 s, sent 0 B, got 1.5 KiB\n"
        "09:30:10.000  a         DENY  request   GET y.test/3\n"
        "                                        no by rule deny[0]: why not\n"
        "09:30:11.000  a         DENY  dns       z.test\n"
        "                                        no  (2 times)\n"
        "09:30:13.000  a         allow connect   https x.test:443\n"
        "09:30:15.000  a               usage     \n"
        "                                        records lost before this one: 2\n"
        "09:30:16.000  b               novel     n=1.5 list=x,null map=k=true\n"
        "09:30:17.000  a         allow exec      /bin/dash 'a b'  as sh\n"
        "6 routine records not shown; --json has them all\n");
}

static void a_response_that_comes_much_later_names_its_request(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "a request " ALLOW GET(1, "x.test"));
    for (int i = 0; i < 200; i++)
        SCRIPT(&log, "a one", "a other");
    SCRIPT(&log, "a response 'req':1,'status':200");
    assert_holds(script_shown(timeline, &log), " response  GET x.test/1  -> 200\n");
}

static void hostile_text_stays_text_in_every_view(void **state) {
    (void)state;
#define HOSTILE "'\\u001b[2J\\n09:30:00.000\xc2\x9b\x7f\xe2\x80\xae\xe2\x80\xac'"
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "a run 'argv':[" HOSTILE "],\r\t'keys':{" HOSTILE ":" HOSTILE "},'task':" HOSTILE,
           "a request " DENY("no") "'host':" HOSTILE ",'path':" HOSTILE ",'reason':" HOSTILE
                                   ",'secrets':[" HOSTILE "]",
           "a x 'run':" HOSTILE ",'kind':" HOSTILE "," HOSTILE ":[" HOSTILE "]",
           "a request 'decision':[],'host':{},'port':-1e99,'secrets':7,'req':'1'",
           "a exec 'argv':{'a':1},'program':2");
    const viewing views[] = {timeline, summary, rows, {.make_view = km_view_json}};
    for (size_t i = 0; i < KM_COUNT(views); i++) {
        const char *shown = script_shown(views[i], &log);
        assert_holds(shown, "[2J");
        assert_null(strstr(shown, "\n09:30:00"));
        assert_null(strstr(shown, "damaged"));
        for (; *shown != '\0'; shown++)
            assert_true(*shown == '\n' || (*shown >= ' ' && *shown <= '~'));
    }
}

static void padded_text_cannot_wrap_into_a_line_of_its_own(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_buffer_format(&line, "a exec 'argv':['x','%31s09:30:00.000  forged%9000s']", "", "");
    SCRIPT(&log, km_buffer_text(&line));
    const char *shown = script_shown((viewing){.make_view = km_view_timeline, .columns = 74}, &log);
    assert_holds(shown, "[+8539 bytes]");
    km_slice rest = km_slice_of(shown);
    for (int number = 1; rest.len > 0; number++) {
        km_slice row = km_slice_cut(&rest, '\n');
        assert_in_range(row.len, 1, 74);
        assert_true(number <= 2 || strspn(row.ptr, " ") >= 40);
    }
}

static void a_key_counts_as_used_only_if_it_may_have_left(void **state) {
    (void)state;
    static const struct {
        const char *lines[4], *counts;
    } cases[] = {
#define USED "\"requests\":1,\"refused_requests\":0"
#define UNUSED "\"requests\":0,\"refused_requests\":1"
#define ASKED "a request " ASK KEYED(1, "x.test")
#define ALLOWED "a request " ALLOW KEYED(1, "x.test")
#define REFUSED(code) "a request " DENY(code) KEYED(1, "x.test")
        {{ALLOWED, "a response 'req':1"}, USED},
        {{ALLOWED}, USED},
        {{ALLOWED, "a exit"}, USED},
        {{ALLOWED, REFUSED("upstream-timeout")}, USED},
        {{ALLOWED, REFUSED("host-not-allowed")}, USED}, /* a reload cut it */
        {{REFUSED("upstream-protocol")}, USED},
        {{ASKED, "a approval " ALLOW "'req':1", "a response 'req':1"}, USED},
        {{REFUSED("secret-wrong-host")}, UNUSED},
        {{ALLOWED, REFUSED("upstream-tls")}, UNUSED},
        {{ALLOWED, REFUSED("private-address")}, UNUSED},
        {{ASKED}, UNUSED},
        {{ASKED, "a approval " DENY("approval-timeout") "'req':1"}, UNUSED},
        {{ASKED, "a approval " DENY("approval-withdrawn") "'req':1", REFUSED("host-not-allowed")}, UNUSED},
        {{ASKED, "a approval " ALLOW "'req':1", REFUSED("upstream-dns")}, UNUSED},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_buffer_drop) km_buffer log = {0};
        script_add(&log, cases[i].lines);
        const char *secret = strstr(script_shown(rows, &log), "\"secret\":\"KEY\",\"requests\"");
        if (secret == NULL ||
            !km_slice_starts(km_slice_of(strchr(secret, ',') + 1), km_slice_of(cases[i].counts)))
            fail_msg("case %zu: %s", i, secret);
    }
}

static void the_summary_says_where_and_when_each_key_was_used(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    SCRIPT(&log, "a run 'keys':{'KEY':'unused','IDLE':'22'}", "b run 'keys':{'KEY':'33'}",
           "a reload 'keys':{'KEY':'11'}", "a request " DENY("no") KEYED(1, "x.test"),
           "a request " ALLOW KEYED(2, "x.test"), "b request " ALLOW KEYED(2, "x.test"),
           "a response 'req':2,'sent':1,'received':2", "b response 'req':2,'sent':10,'received':20",
           "a request " ALLOW KEYED(3, "x.test"), "a response 'req':3,'sent':100",
           "a request " DENY("no") KEYED(4, "y.test"), "a alert 'signal':'tripwire'," KEYED(4, "y.test"),
           "a exit");
    assert_string_equal(
        script_shown(summary, &log),
        "Hosts\n"
        "  HOST         REQUESTS  CONNECTIONS  LOOKUPS   SENT   GOT  RUNS  LAST (UTC)\n"
        "  x.test  3 + 1 refused            -        -  111 B  22 B     2  2026-12-25 09:30:09\n"
        "  y.test      1 refused            -        -      -     -     1  2026-12-25 09:30:12  TRIPWIRE\n"
        "\nSecret IDLE: not used\n"
        "\nSecret KEY: used in 3 requests of 2 runs, 2026-12-25 09:30:05 to 2026-12-25 09:30:09 UTC; 1 "
        "tripwire\n"
        "  fingerprints: 11 33\n"
        "  runs: a b\n"
        "  HOST    TASK  USED  REFUSED   SENT   GOT  RUNS  FIRST (UTC)          LAST\n"
        "  x.test  a        2        1  101 B   2 B     1  2026-12-25 09:30:05  2026-12-25 09:30:09\n"
        "  x.test  b        1        -   10 B  20 B     1  2026-12-25 09:30:06  2026-12-25 09:30:06\n"
        "  y.test  a        -        1      -     -     -  2026-12-25 09:30:11  2026-12-25 09:30:11  "
        "TRIPWIRE\n");
    assert_holds(
        script_shown((viewing){.make_view = km_view_summary, .filter = {.host = KM_SLICE_INIT("x.test")}},
                     &log),
        "fingerprints: 11 33\n");
}

static void a_flood_of_refused_names_leaves_room_for_what_left(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer log = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    for (int i = 0; i < KM_TALLY_MAX_ROWS / 2 + 10; i++) {
        km_buffer_clear(&text);
        km_buffer_format(&text, "r%d request " DENY("no") "'host':'%d.test','secrets':['KEY']", i, i);
        SCRIPT(&log, km_buffer_text(&text));
    }
    SCRIPT(&log, "a request " ALLOW KEYED(1, "x.test"));
    viewing_run(summary, km_buffer_slice(&log), &text);
    const char *shown = km_buffer_text(&text);
    assert_holds(shown, "LAST (UTC)\n  x.test ");
    assert_holds(shown, "LAST\n  x.test ");
    assert_holds(shown, "(all others)  10 refused");
    assert_holds(shown, "too many names to list");
    assert_holds(shown, "Too many runs were unfinished");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_timeline_joins_responses_and_folds_what_is_routine),
        cmocka_unit_test(a_response_that_comes_much_later_names_its_request),
        cmocka_unit_test(hostile_text_stays_text_in_every_view),
        cmocka_unit_test(padded_text_cannot_wrap_into_a_line_of_its_own),
        cmocka_unit_test(a_key_counts_as_used_only_if_it_may_have_left),
        cmocka_unit_test(the_summary_says_where_and_when_each_key_was_used),
        cmocka_unit_test(a_flood_of_refused_names_leaves_room_for_what_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

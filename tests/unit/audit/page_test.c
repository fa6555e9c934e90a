#include "audit/report/instant.h"
#include "base/memory.h"
#include "tests/unit/audit/drawing.h"
#include "tests/unit/audit/script.h"

#define LOG(name) KM_AUTO(km_buffer_drop) km_buffer name = {0}

static km_buffer page;

static const char *state_of(km_filter filter, km_slice log) {
    const char *state = drawing_make(filter, log, &page).state;
    const char *fault = drawing_fault(km_buffer_slice(&page));
    if (fault != NULL)
        fail_msg("%s", fault);
    return state;
}

static void draw(const km_buffer *log) {
    state_of((km_filter){0}, km_buffer_slice(log));
}

/* The text of a section or card, with a blank for each run of tags. Valid until the next call. */
static const char *part(const char *id) {
    static km_buffer text;
    KM_AUTO(km_free_drop) char *mark = km_format(" id=%s", id);
    const char *start = strstr(km_buffer_text(&page), mark);
    assert_non_null(start);
    const char *end = strstr(start, memcmp(start - 8, "<section", 8) == 0 ? "</section>" : "</a>");
    km_buffer_clear(&text);
    for (km_slice rest = {start, (size_t)(end - start)}; rest.len > 0;) {
        km_slice_cut(&rest, '>');
        km_slice words = km_slice_trim(km_slice_cut(&rest, '<'));
        km_buffer_format(&text, "%.*s%s", KM_SLICE_ARGS(words), words.len > 0 ? " " : "");
    }
    return km_buffer_text(&text);
}

static void add_many(km_buffer *log, unsigned count, const char *before, const char *after) {
    for (unsigned i = 0; i < count; i++) {
        KM_AUTO(km_free_drop) char *line = km_format("%s%u%s", before, i, after);
        SCRIPT(log, line);
    }
}

static void add_story(km_buffer *log) {
    SCRIPT(log,
           "a run 'argv':['agent'],'keys':{'KEY':'1','IDLE':'2'},'caps':{'requests':'8'},"
           "'controls':['seccomp','cap:memory=1G','default:processes=64']",
           "a request " ALLOW "'req':1,'host':'api.test','method':'GET','path':'/1','secrets':['KEY']",
           "a response 'req':1,'status':200,'sent':10,'received':20",
           "a request " ALLOW "'req':2,'host':'api.test','method':'GET','path':'/2'",
           "a request " ALLOW "'req':3,'host':'big.test','method':'PUT','path':'/3'",
           "a response 'req':3,'status':200,'sent':2038",
           "a request " ALLOW "'req':4,'host':'inner.test','secrets':['KEY']",
           "a request " DENY("private-address") "'req':4,'host':'inner.test'",
           "b exec " DENY("command-not-allowed") "'program':'/bin/other'",
           "b syscall " DENY("syscall-not-allowed") "'name':'clone3','probe':true",
           "b request " ASK "'req':1,'host':'ask.test'", "a usage 'memory_peak':268435456",
           "a dns " DENY("host-not-allowed") "'host':'evil.test'",
           "a request " DENY("host-not-allowed") "'req':5,'host':'evil.test','path':'/5','secrets':['KEY']",
           "a alert 'signal':'tripwire','action':'kill','host':'evil.test','secrets':['KEY']",
           "a cap 'cap':'processes','action':'refuse'", "a reload 'caps':{'requests':'9'}",
           "a exit 'status':137,'cause':'monitor','ms':5000,'processes_peak':64");
}

static void the_figures_say_what_left_and_what_was_stopped(void **state) {
    (void)state;
    LOG(log);
    add_story(&log);
    draw(&log);
    assert_string_equal(part("left"),
                        "What left 3 requests 2.0 KiB sent and 20 B received. 1 carried a key. ");
    assert_holds(part("stopped"), "2 requests Also 1 command, 1 lookup. 1 escalation had no answer.");
    assert_holds(part("alarms"), "1 alert A key was aimed at a wrong host once. 1 killed a run.");
    assert_holds(part("time"), "4 allowed, above (peak 1) 4 denied");
    assert_string_equal(part("requests"), "Hosts by requests api.test 2 big.test 1 ");
    assert_string_equal(part("bytes"), "Hosts by bytes sent big.test 1.9 KiB api.test 10 B ");
    assert_holds(part("refused"), "refusals evil.test tripwire 1 inner.test 1");
    assert_holds(part("keys"),
                 "KEY api.test a 1 10 B 0 KEY evil.test a 0 0 B tripwire 1 KEY inner.test a 0 0 B 1 ");
    assert_holds(part("keys"), "Not sent in any of these records: IDLE ");
}

static void an_alert_follows_the_records_of_its_own_run(void **state) {
    (void)state;
    LOG(log);
    add_story(&log);
    draw(&log);
    const char *alerts = part("alerts");
    assert_holds(strstr(strstr(alerts, "big.test /3"), "evil.test /5"), "alert tripwire evil.test");
    const char *absent[] = {"/1", "/bin/other", "memory_peak", " dns ", "processes"};
    for (size_t i = 0; i < KM_COUNT(absent); i++)
        assert_null(strstr(alerts, absent[i]));
}

static void use_stands_beside_caps_whatever_the_filter(void **state) {
    (void)state;
    LOG(log);
    add_story(&log);
    state_of((km_filter){.host = KM_SLICE("big.test")}, km_buffer_slice(&log));
    assert_holds(part("scope"), "covers 2 of the 18 records, those with host big.test");
    assert_holds(part("left"), "1 request ");
    assert_holds(part("runs"),
                 "Time 5.0 s Memory 256.0 MiB of 1.0 GiB Processes cap reached 64 of 64 (default) "
                 "Requests allowed 4 of 9");
    assert_null(strstr(part("runs"), "task b"));
}

static void the_state_of_the_chain_is_never_overstated(void **state) {
    log_rig *rig = *state;
    const km_filter none = {.run = KM_SLICE("other")};
    assert_string_equal(state_of(none, KM_SLICE("")), "No records");
    rig_record(rig->chain, "run");
    assert_string_equal(state_of(none, km_slice_of(rig_flushed(rig))), "Unfinished");
    LOG(log);
    km_buffer_add_text(&log, rig_flushed(rig));
    strstr(km_buffer_text(&log), "2026-12-25")[5] = '9';
    assert_string_equal(state_of(none, km_buffer_slice(&log)), "Damaged");
    assert_holds(part("chain"), "&lt;i&gt;log:1: damaged line: it has no valid \"time\"");

    rig_record(rig->chain, "exit");
    assert_string_equal(state_of(none, km_slice_of(rig_flushed(rig))), "Unsigned");
    assert_holds(part("chain"), "a forgery would not show");
    km_buffer_clear(&log);
    km_buffer_format(&log, "%s{\"v\":1,\"seq\":1,\"ti", rig_flushed(rig));
    assert_string_equal(state_of(none, km_buffer_slice(&log)), "Incomplete");
    km_buffer_add_text(&log, "\nnoise\n");
    assert_string_equal(state_of(none, km_buffer_slice(&log)), "Not verified");
    assert_holds(part("chain"), "log:4: damaged line");
    assert_true(strstr(page.data, "id=chain") < strstr(page.data, "id=time"));
}

static void a_flood_pushes_out_only_its_own_sort_and_is_counted(void **state) {
    (void)state;
    LOG(log);
    for (int half = 0; half < 2; half++) {
        add_many(&log, 2500,
                 half ? "a request " DENY("host-not-allowed") "'host':'y"
                      : "a request " DENY("host-not-allowed") "'host':'x",
                 ".test'");
        add_many(&log, 500, "a alert 'signal':'tripwire','reason':'number ", "'");
        add_many(&log, 500, "a exec " ALLOW "'program':'/bin/", "'");
        if (half == 0)
            SCRIPT(&log, "a request " DENY("metadata") "'host':'rare.test'", "a alert 'signal':'files'");
    }
    SCRIPT(&log, "a request " ALLOW "'host':'late.test'");
    draw(&log);
    assert_holds(part("stopped"), "5,001 requests");
    assert_holds(part("requests"), "late.test 1");
    assert_holds(part("refused"), "Left out: 4,036 more hosts, with 4,036 in all");
    assert_holds(part("refused"), "too many hosts to tell apart. Later ones, with 905 in all");
    assert_holds(part("alerts"), " files 2026");
    assert_holds(part("alerts"), "of 1,001 alerts are left out");
    const char *table = part("records");
    const char *kept[] = {"rare.test", "alert files", "late.test", "x0.test", "y2499.test"};
    for (size_t i = 0; i < KM_COUNT(kept); i++)
        assert_holds(table, kept[i]);
    uint64_t rows = 0;
    for (const char *at = strstr(page.data, "id=rows"); (at = strstr(at + 1, "</tr>")) != NULL;)
        rows++;
    KM_AUTO(km_free_drop)
    char *left_out = km_format("Records %u,%03u of 7,003 records are left out",
                               (unsigned)(7003 - rows) / 1000, (unsigned)(7003 - rows) % 1000);
    assert_holds(table, left_out);
}

/* Each field is as long as it can be, and grows when it is escaped. */
static void the_worst_log_makes_a_small_page_of_plain_text(void **state) {
    (void)state;
    LOG(log);
    LOG(nasty);
    for (int i = 0; i < 8; i++)
        km_buffer_add_text(&nasty, "</script><i>&&&&&&&&&&&&&&&&&&&&&&&&&&&&\\u202e\\u001b[0;1m\\u0000\\n");
    const char *x = km_buffer_text(&nasty);
    static const char *const kinds[] = {"run", "request", "request", "alert"};
    for (unsigned i = 0; i < 1400; i++) {
        km_instant_text time = km_instant_format((uint64_t)(i * 7919 % 1400) * KM_DAY_MS * 2000);
        km_buffer_format(
            &log,
            "{\"v\":1,\"seq\":9,\"prev\":\"\",\"time\":\"%s\",\"run\":\"%u%.60s\",\"kind\":\"%s\","
            "\"decision\":\"%s\",\"task\":\"%s\",\"host\":\"%u%s\",\"code\":\"%u%s\",\"signal\":\"%u%s\","
            "\"reason\":\"%s\",\"secrets\":[\"%u%s\"],\"argv\":[\"%s\",\"%s\"]}\n",
            time.date, i, "<i>&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&&", kinds[i % 4],
            i % 4 == 1 ? "allow" : "deny", x, i, x, i, x, i, x, x, i, x, x, x);
    }
    draw(&log);
    assert_holds(part("records"), "&lt;/script&gt;&lt;i&gt;&amp;");
    assert_holds(part("records"), "\\xe2\\x80\\xae\\x1b[0;1m\\x00\\x0a");
    assert_holds(part("runs"), "376 had to be set aside");
    assert_holds(part("chain"), "findings are left out");
}

static void odd_times_and_types_give_a_sound_page(void **state) {
    (void)state;
    LOG(log);
    SCRIPT(&log, "a run 'controls':[1,'cap:','cap:wall=x','cap:new=1'],'caps':7,'keys':[],'argv':{'a':[]}",
           "a request 'decision':'allow','req':1,'host':7,'secrets':'KEY'",
           "a response 'req':1,'sent':-1,'received':'9'", "a alert 'signal':null,'secrets':[{}]",
           "a exit 'ms':1e300,'cause':[]");
    km_buffer_add_text(
        &log, "{\"time\":\"9999-12-31T23:59:59Z\",\"run\":\"b\",\"kind\":\"x\",\"decision\":\"deny\"}\n"
              "{\"time\":\"1970-01-01T00:00:00Z\",\"run\":\"b\",\"kind\":\"x\",\"decision\":\"deny\"}\n");
    draw(&log);
    assert_holds(part("left"), "1 request 0 B sent and 0 B received");
    assert_holds(part("time"), "A column is 10 ms. A dashed line skips a long lull.");
    assert_holds(part("time"), "1970-01-01 00:00:00.00 0 1 0 2026-12-25 09:30:02.00 1 0 0 "
                               "2026-12-25 09:30:04.00 0 0 1 9999-12-31 23:59:59.00 0 1 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_figures_say_what_left_and_what_was_stopped),
        cmocka_unit_test(an_alert_follows_the_records_of_its_own_run),
        cmocka_unit_test(use_stands_beside_caps_whatever_the_filter),
        WITH_RIG(the_state_of_the_chain_is_never_overstated),
        cmocka_unit_test(a_flood_pushes_out_only_its_own_sort_and_is_counted),
        cmocka_unit_test(the_worst_log_makes_a_small_page_of_plain_text),
        cmocka_unit_test(odd_times_and_types_give_a_sound_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <stdlib.h>

#include "audit/format.h"
#include "audit/verify.h"
#include "base/memory.h"
#include "tests/unit/audit/rig.h"

/* Lines 1 to 5 are run a, and 6 and 7 are run b. */
static void write_two_runs(log_rig *rig) {
    static const char *const kinds[] = {"run", "dns", "request", "from-the-future", "exit"};
    for (size_t i = 0; i < KM_COUNT(kinds); i++)
        rig_record(rig->chain, kinds[i]);
    km_chain *other = rig_chain(rig, rig->log, "b");
    rig_record(other, "run");
    rig_record(other, "exit");
    km_chain_free(other);
    rig_flushed(rig);
}

/* `plan` with each digit replaced by that line of the log, and each '<' taking a byte back. To be freed. */
static char *arrange(const log_rig *rig, const char *plan) {
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    for (; *plan != '\0'; plan++) {
        km_slice rest = km_buffer_slice(&rig->content);
        if (*plan >= '1' && *plan <= '9') {
            for (char line = '1'; line < *plan; line++)
                km_slice_cut(&rest, '\n');
            km_buffer_add(&out, km_slice_cut(&rest, '\n'));
            km_buffer_add_byte(&out, '\n');
        } else if (*plan == '<') {
            km_buffer_truncate(&out, km_buffer_len(&out) - 1);
        } else {
            km_buffer_add_byte(&out, *plan);
        }
    }
    return km_strdup(km_buffer_text(&out));
}

static bool plan_verifies(log_rig *rig, const char *plan, bool allows_open) {
    KM_AUTO(km_free_drop) char *text = arrange(rig, plan);
    return rig_verifies(rig, text, allows_open);
}

static void runs_may_interleave_and_span_files(void **state) {
    log_rig *rig = *state;
    write_two_runs(rig);
    KM_AUTO(km_free_drop) char *older = arrange(rig, "162");
    KM_AUTO(km_free_drop) char *newer = arrange(rig, "3745");
    assert_true(rig_verifies_files(rig, (km_slice[]){km_slice_of(older), km_slice_of(newer)}, 2, false));
    assert_string_equal(rig->findings, "verified: 7 records in 2 runs\n");
    assert_false(rig_verifies_files(rig, (km_slice[]){km_slice_of(newer), km_slice_of(older)}, 2, false));
    assert_holds(rig->findings, "log2:1: run a: record 1 comes after the run's exit record at log:4");
}

static void each_kind_of_tampering_is_named(void **state) {
    static const char *const cases[][2] = {
        {"2345", "log:1: run a: all before record 2 is missing"},
        {"145", "log:2: run a: records 2 to 3 are missing"},
        {"13245", "log:3: run a: record 2 comes after record 3 at log:2"},
        {"122345", "log:3: run a: record 2 is a duplicate of log:2"},
        {"1234511", "log:6: run a: record 1 comes after the run's exit record at log:5"},
        {"12<<,\"x\":true}\n345", "log:2: run a: record 2 does not match the hash in the next, at log:3"},
        {"12345<<,\"x\":true}\n", "log:5: run a: record 5 was edited: its seal"},
        {"12junk\n345",
         "log:3: damaged line: it is not a JSON object\nnot verified: 5 records in 1 run, 1 fault\n"},
        {"12{}\n345", "log:3: damaged line: it has no valid \"time\""},
        {"12<junk\n345", "log:2: damaged line"},
        {"123<<<\n45", "log:4: run a: record 3 is missing"},
        {"", "not verified: no records\n"},
        {"\n\n", "not verified: no records\n"},
    };
    log_rig *rig = *state;
    write_two_runs(rig);
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        assert_false(plan_verifies(rig, cases[i][0], true));
        assert_holds(rig->findings, cases[i][1]);
    }
}

static void edited_field_is_named_and_does_not_condemn_the_rest(void **state) {
    static const char *const cases[][3] = {
        {"\"seq\":2", "\"seq\":9", "log:2: run a: record 2 was edited: it is numbered 9"},
        {"\"prev\":\"0", "\"prev\":\"1", "log:1: run a: record 1 was edited: its prev"},
        {"\"v\":1", "\"v\":2", "log:1: unknown record version 2"},
        {"\"seal\"", "\"meal\"", "log:5: run a: record 5 was edited: its seal is missing"},
    };
    log_rig *rig = *state;
    write_two_runs(rig);
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_free_drop) char *text = arrange(rig, "12345");
        memcpy(strstr(text, cases[i][0]), cases[i][1], strlen(cases[i][0]));
        assert_false(rig_verifies(rig, text, true));
        assert_holds(rig->findings, cases[i][2]);
        assert_null(strstr(rig->findings, "log:4"));
    }
}

static void record_chained_on_after_the_exit_fails(void **state) {
    log_rig *rig = *state;
    rig_record(rig->chain, "exit");
    rig_record(rig->chain, "dns");
    assert_false(rig_verifies(rig, rig_flushed(rig), true));
    assert_holds(rig->findings, "log:2: run a: record 2 comes after the run's exit record");
}

static void unfinished_run_needs_allow_open(void **state) {
    log_rig *rig = *state;
    write_two_runs(rig);
    assert_false(plan_verifies(rig, "12367", false));
    assert_holds(rig->findings, "log:3: run a: unfinished");
    assert_true(plan_verifies(rig, "12367", true));
    assert_string_equal(rig->findings, "verified: 5 records in 2 runs, 1 unfinished run\n");
}

static void torn_last_line_is_an_open_end_and_no_fault(void **state) {
    log_rig *rig = *state;
    write_two_runs(rig);
    assert_false(plan_verifies(rig, "12345<<<", false));
    assert_holds(rig->findings, "log:5: torn fragment");
    assert_holds(rig->findings, "; no chain is broken");
    assert_true(plan_verifies(rig, "12345<<<", true));
    assert_false(plan_verifies(rig, "123456<<<", false));
}

static void run_that_began_in_another_file_needs_allow_partial(void **state) {
    log_rig *rig = *state;
    write_two_runs(rig);
    rig->allows_partial = true;
    assert_true(plan_verifies(rig, "34567", false));
    assert_string_equal(rig->findings, "verified: 5 records in 2 runs, 1 partial run\n");
    assert_false(plan_verifies(rig, "245", false));
    assert_false(plan_verifies(rig, "23451", false));
}

static void endless_line_is_reported_once_and_what_follows_is_read(void **state) {
    log_rig *rig = *state;
    write_two_runs(rig);
    /* Around a multiple of the reader's step, so that the next record's start is split every way. */
    for (int len = KM_RECORD_MAX_BYTES + (64 << 10) - 16, tries = 0; tries < 20; len++, tries++) {
        KM_AUTO(km_free_drop) char *text = km_format("%*s%s", len, "", km_buffer_text(&rig->content));
        assert_false(rig_verifies(rig, text, false));
        assert_string_equal(rig->findings, "log:1: damaged line: it is longer than any record\n"
                                           "not verified: 7 records in 2 runs, 1 fault\n");
    }
}

static void text_from_the_log_cannot_steer_the_terminal(void **state) {
    log_rig *rig = *state;
    km_chain *chain = rig_chain(rig, rig->log, "\x1b[2J\nverified");
    rig_record(chain, "run");
    km_chain_free(chain);
    assert_false(rig_verifies(rig, rig_flushed(rig), false));
    assert_holds(rig->findings, "log:1: run \\x1b[2J\\x0averified: unfinished");
}

static void unreadable_file_is_an_error(void **state) {
    (void)state;
    km_verifier *verifier = km_verifier_new(stdout);
    km_error err = {0};
    assert_true(km_failed(km_verifier_read(verifier, -1, "old.jsonl", &err)));
    assert_holds(err.reason, "cannot read old.jsonl");
    km_verifier_free(verifier);
}

static void changing_any_byte_of_a_finished_log_fails(void **state) {
    log_rig *rig = *state;
    write_two_runs(rig);
    KM_AUTO(km_free_drop) char *text = arrange(rig, "1623745");
    km_slice file = km_slice_of(text);
    unsigned short seed[3] = {20, 26, 12};
    for (size_t i = 0; i < file.len; i++) {
        const char original = text[i];
        const char changes[] = {
            '\n', ' ', '\0', '{', (char)(original ^ 1), (char)nrand48(seed), (char)nrand48(seed)};
        for (size_t j = 0; j < KM_COUNT(changes); j++) {
            text[i] = changes[j];
            if (rig_verifies_files(rig, &file, 1, false) != (changes[j] == original))
                fail_msg("byte %zu set to %d: %s", i, changes[j], rig->findings);
        }
        text[i] = original;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RIG(runs_may_interleave_and_span_files),
        WITH_RIG(each_kind_of_tampering_is_named),
        WITH_RIG(edited_field_is_named_and_does_not_condemn_the_rest),
        WITH_RIG(record_chained_on_after_the_exit_fails),
        WITH_RIG(unfinished_run_needs_allow_open),
        WITH_RIG(torn_last_line_is_an_open_end_and_no_fault),
        WITH_RIG(run_that_began_in_another_file_needs_allow_partial),
        WITH_RIG(endless_line_is_reported_once_and_what_follows_is_read),
        WITH_RIG(text_from_the_log_cannot_steer_the_terminal),
        cmocka_unit_test(unreadable_file_is_an_error),
        WITH_RIG(changing_any_byte_of_a_finished_log_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <openssl/evp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/format.h"
#include "base/memory.h"
#include "base/text.h"
#include "tests/unit/audit/rig.h"

#define KEY "sk-test-0123456789?abcdef=ghij"
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"

static void add_sha256(km_buffer *out, km_slice bytes) {
    unsigned char digest[32];
    assert_true(EVP_Digest(bytes.ptr, bytes.len, digest, NULL, EVP_sha256(), NULL));
    km_text_add_hex(out, (km_slice){(const char *)digest, sizeof digest});
}

static km_strings repeated(const char *item, size_t count) {
    km_strings list = {0};
    while (list.count < count)
        km_strings_add(&list, km_slice_of(item));
    return list;
}

static void records_have_the_documented_form(void **state) {
    log_rig *rig = *state;
    KM_AUTO(km_strings_drop) km_strings pairs = repeated("a=b=c", 1);
    km_record_begin(rig->chain, "run", RIG_TIME_MS);
    km_record_word(rig->chain, "word", "allow");
    km_record_text(rig->chain, "text", KM_SLICE("\"\0\xff"));
    km_record_number(rig->chain, "number", UINT64_MAX);
    km_record_flag(rig->chain, "flag", false);
    km_record_list(rig->chain, "list", (const char *[]){"x", ""}, 2);
    km_record_map(rig->chain, "map", &pairs);
    km_record_argv(rig->chain, &(km_strings){0});
    km_record_end(rig->chain);
    km_record_begin(rig->chain, "exit", RIG_TIME_MS + 757);
    km_record_end_run(rig->chain);

    const char *first =
        "{\"v\":1,\"seq\":1,\"time\":\"2026-12-25T09:30:01.250Z\",\"run\":\"a\",\"task\":\"default\","
        "\"kind\":\"run\",\"word\":\"allow\",\"text\":\"\\\"\\u0000\\\\xff\","
        "\"number\":18446744073709551615,\"flag\":false,\"list\":[\"x\",\"\"],"
        "\"map\":{\"a\":\"b=c\"},\"argv\":[],\"prev\":\"" ZEROS "\"}";
    KM_AUTO(km_buffer_drop) km_buffer last = {0};
    km_buffer_add_text(&last, "{\"v\":1,\"seq\":2,\"time\":\"2026-12-25T09:30:02.007Z\",\"run\":\"a\","
                              "\"task\":\"default\",\"kind\":\"exit\",\"prev\":\"");
    add_sha256(&last, km_slice_of(first));
    km_buffer_add_byte(&last, '"');
    KM_AUTO(km_buffer_drop) km_buffer seal = {0};
    add_sha256(&seal, km_buffer_slice(&last));
    KM_AUTO(km_free_drop)
    char *expected =
        km_format("%s\n%s,\"seal\":\"%s\"}\n", first, km_buffer_text(&last), km_buffer_text(&seal));
    assert_int_equal(lseek(rig->fd, 0, SEEK_END), 0);
    assert_string_equal(rig_flushed(rig), expected);
    assert_int_equal(km_chain_bytes(rig->chain), strlen(expected));
    assert_true(rig_verifies(rig, expected, false));
}

static void keys_are_masked_in_every_field(void **state) {
    log_rig *rig = *state;
    km_chain *chain = km_chain_new(rig->log, &(km_chain_identity){"b", KEY, "t-" KEY, "u-" KEY}, rig->mask);
    km_mask_add(rig->mask, "K", KM_SLICE(KEY));
    KM_AUTO(km_strings_drop) km_strings items = repeated(KEY "=https://h/" KEY "?x", 1);
    km_record_begin(chain, "run", RIG_TIME_MS);
    km_record_text(chain, "text", KM_SLICE(KEY));
    km_record_list(chain, "list", (const char *[]){KEY}, 1);
    km_record_map(chain, "map", &items);
    km_record_argv(chain, &items);
    km_record_end(chain);
    km_chain_free(chain);
    assert_holds(rig_flushed(rig), "\"task\":\"[K]\",\"tool\":\"u-[K]\",\"trace\":\"t-[K]\","
                                   "\"kind\":\"run\",\"text\":\"[K]\","
                                   "\"list\":[\"[K]\"],\"map\":{\"[K]\":\"https://h/[K]?x\"},"
                                   "\"argv\":[\"[K]=https://h/[K]?[cut]\"],");
}

static void long_text_is_cut_after_masking_and_between_characters(void **state) {
    log_rig *rig = *state;
    km_mask_add(rig->mask, "K", KM_SLICE(KEY));
    KM_AUTO(km_free_drop) char *text = km_format("%8180s" KEY "12345678\xc3\xa9 and more", "");
    KM_AUTO(km_strings_drop) km_strings argv = repeated(text, 20);
    km_record_begin(rig->chain, "run", RIG_TIME_MS);
    km_record_text(rig->chain, "fits", km_slice_take(km_slice_of(text), 8180 + strlen(KEY)));
    km_record_text(rig->chain, "long", km_slice_of(text));
    km_record_argv(rig->chain, &argv);
    km_record_end(rig->chain);
    const char *log = rig_flushed(rig);
    assert_holds(log, " [K]\",\"long\"");
    assert_holds(log, " [K]12345678[cut]\",\"argv\"");
    assert_holds(log, " [cut]\"],\"prev\"");
    assert_in_range(strlen(strstr(log, "\"argv\"")), KM_KIB(128), KM_KIB(129));
}

static void no_record_outgrows_the_verifier(void **state) {
    log_rig *rig = *state;
    char controls[1000] = {0};
    memset(controls, 1, sizeof controls - 1);
    KM_AUTO(km_strings_drop) km_strings heavy = repeated(controls, 200);
    KM_AUTO(km_strings_drop) km_strings empty = repeated("", 20000);
    km_record_begin(rig->chain, "exit", RIG_TIME_MS);
    for (int i = 0; i < 20; i++) {
        km_record_map(rig->chain, "empty", &empty);
        km_record_argv(rig->chain, &heavy);
        km_record_map(rig->chain, "heavy", &heavy);
    }
    km_record_end_run(rig->chain);
    assert_in_range(strlen(rig_flushed(rig)), KM_KIB(768), KM_RECORD_MAX_BYTES);
    assert_true(rig_verifies(rig, km_buffer_text(&rig->content), false));
}

/* Two chains gather a record each, and only `room` bytes fit. Another writer may append before they go on. */
static void check_short_write(size_t room, size_t record_len, bool has_other_writer) {
    void *state = NULL;
    rig_open(&state);
    log_rig *rig = state;
    km_chain *second = rig_chain(rig, rig->log, "b");
    rig_record(rig->chain, "dns");
    rig_record(second, "dns");
    rig_fail_flush(rig, rig->log, room);
    if (has_other_writer) {
        km_error err = {0};
        km_log *log = km_log_new(rig->fd);
        km_chain *chain = rig_chain(rig, log, "c");
        rig_record(chain, "exit");
        assert_false(km_failed(km_log_flush(log, &err)));
        km_chain_free(chain);
        km_log_free(log);
    }
    rig_record(rig->chain, "exit");
    rig_record(second, "exit");
    km_chain_free(second);

    size_t whole = (room + 1) / record_len;
    bool is_torn = room > whole * record_len;
    assert_true(rig_verifies(rig, rig_flushed(rig), false));
    KM_AUTO(km_free_drop)
    char *verdict = km_format("verified: %zu records in %d runs%s%s\n", 2 + whole + has_other_writer,
                              2 + has_other_writer, is_torn ? ", 1 torn fragment" : "",
                              (const char *[]){", 2 lost records", ", 1 lost record", ""}[whole]);
    assert_holds(rig->findings, verdict);
    rig_close(&state);
}

static void write_that_stops_at_any_byte_breaks_no_chain(void **state) {
    log_rig *rig = *state;
    rig_record(rig->chain, "dns");
    size_t record_len = km_chain_bytes(rig->chain);
    for (size_t room = 0; room < 2 * record_len; room++) {
        check_short_write(room, record_len, false);
        check_short_write(room, record_len, true);
    }
}

static void losses_add_up_until_a_record_tells_of_them(void **state) {
    log_rig *rig = *state;
    static const size_t rooms[] = {20, 0, 1, 0};
    for (size_t i = 0; i < KM_COUNT(rooms); i++) {
        rig_record(rig->chain, "dns");
        rig_record(rig->chain, "dns");
        rig_fail_flush(rig, rig->log, rooms[i]);
    }
    rig_record(rig->chain, "dns");
    rig_record(rig->chain, "exit");
    const char *log = rig_flushed(rig);
    assert_holds(log, "\"kind\":\"dns\",\"lost\":8,");
    assert_true(rig_verifies(rig, log, false));
    assert_string_equal(rig->findings,
                        "log:2: run a: 8 records before this one could not be written\n"
                        "log:1: run a: fragment of a write that failed, as the run's next record confirms\n"
                        "verified: 2 records in 1 run, 1 torn fragment, 8 lost records\n");
}

static void chain_vouches_for_its_own_fragments_once_and_for_no_other(void **state) {
    log_rig *rig = *state;
    for (size_t room = 30; room < 33; room++) {
        rig_record(rig->chain, "dns");
        rig_fail_flush(rig, rig->log, room);
    }
    rig_record(rig->chain, "dns");
    rig_flushed(rig);
    rig_record(rig->chain, "dns");
    rig_fail_flush(rig, rig->log, 0);
    rig_record(rig->chain, "exit");
    KM_AUTO(km_free_drop) char *log = km_strdup(rig_flushed(rig));
    assert_holds(log, "\"kind\":\"exit\",\"lost\":1,\"path\"");
    assert_true(rig_verifies(rig, log, false));
    assert_holds(rig->findings, "3 torn fragments");
    log[strlen(KM_RECORD_START)] = '7';
    assert_false(rig_verifies(rig, log, false));
    assert_holds(rig->findings, "log:1: torn fragment");
}

static void record_that_cannot_be_hashed_is_not_written(void **state) {
    log_rig *rig = *state;
    assert_true(EVP_set_default_properties(NULL, "provider=none"));
    km_log *log = km_log_new(rig->fd);
    assert_true(EVP_set_default_properties(NULL, ""));
    km_chain *chain = rig_chain(rig, log, "b");
    rig_record(chain, "dns");
    rig_fail_flush(rig, log, KM_MIB(1));
    assert_string_equal(rig_flushed(rig), "");
    km_log_free(log);
    km_chain_free(chain);
}

static void flush_that_cannot_be_synced_fails_and_keeps_the_chain(void **state) {
    log_rig *rig = *state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    km_log *log = km_log_new(ends[1]);
    km_chain *chain = rig_chain(rig, log, "b");
    km_error err = {0};
    km_log_configure(log, &(km_audit_settings){.syncs = true}, NULL);
    rig_record(chain, "dns");
    assert_true(km_failed(km_log_flush(log, &err)));
    assert_holds(err.reason, "cannot sync");
    km_log_configure(log, NULL, NULL);
    rig_record(chain, "exit");
    assert_false(km_failed(km_log_flush(log, &err)));
    char written[2048] = {0};
    assert_true(read(ends[0], written, sizeof written - 1) > 0);
    assert_true(rig_verifies(rig, written, false));
    assert_string_equal(rig->findings, "verified: 2 records in 1 run\n");
    km_chain_free(chain);
    km_log_free(log);
    close(ends[0]);
    close(ends[1]);
}

static void processes_may_share_a_file(void **state) {
    static const char *const runs[] = {"b", "c", "d"};
    log_rig *rig = *state;
    for (size_t i = 0; i < KM_COUNT(runs); i++) {
        if (fork() != 0)
            continue;
        km_chain *chain = rig_chain(rig, rig->log, runs[i]);
        km_error err = {0};
        for (int left = 500; left > 0 && !km_failed(km_log_flush(rig->log, &err)); left--)
            rig_record(chain, left > 1 ? "dns" : "exit");
        _exit(km_failed(km_log_flush(rig->log, &err)));
    }
    for (size_t i = 0; i < KM_COUNT(runs); i++)
        assert_true(wait(NULL) > 0);
    assert_true(rig_verifies(rig, rig_flushed(rig), false));
    assert_string_equal(rig->findings, "verified: 1500 records in 3 runs\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RIG(records_have_the_documented_form),
        WITH_RIG(keys_are_masked_in_every_field),
        WITH_RIG(long_text_is_cut_after_masking_and_between_characters),
        WITH_RIG(no_record_outgrows_the_verifier),
        WITH_RIG(write_that_stops_at_any_byte_breaks_no_chain),
        WITH_RIG(losses_add_up_until_a_record_tells_of_them),
        WITH_RIG(chain_vouches_for_its_own_fragments_once_and_for_no_other),
        WITH_RIG(record_that_cannot_be_hashed_is_not_written),
        WITH_RIG(flush_that_cannot_be_synced_fails_and_keeps_the_chain),
        WITH_RIG(processes_may_share_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "proxy/keeper/key_text.h"

#include "base/memory.h"
#include "proxy/supply/shown_files.h"
#include "tests/unit/base/rig.h"

#define SOURCE(source_kind, item)                                                                            \
    {                                                                                                        \
        .kind = (source_kind), .items = {(char **)(const char *[]){item, NULL}, 1}, .named_count = 1,        \
        .key_count = 1                                                                                       \
    }

static const km_source whole = {.kind = KM_SOURCE_FILE};
static const km_source dotenv = SOURCE(KM_SOURCE_DOTENV, "KEY");
static const km_source json = SOURCE(KM_SOURCE_JSON, "/a~1b/1/k");
static const km_secret_spec spec = {.name = "KEY"};

typedef struct {
    const km_source *source;
    const char *text, *expected;
} row;

static km_secret *secret_of(const char *text) {
    km_secret *secret = NULL;
    km_error err;
    assert_false(km_failed(km_secret_new(km_slice_of(text), &secret, &err)));
    return secret;
}

TEST(a_key_is_read_as_people_write_it) {
    static const row rows[] = {
        {&dotenv, "\xef\xbb\xbfKEY=k\r\n", "k"},
        {&dotenv, "A=1\r\t export\tKEY = k \r", "k"},
        {&dotenv, "KEY=k#1 # note", "k#1"},
        {&dotenv, "KEY=a=b==", "a=b=="},
        {&dotenv, "KEY=\"k # \\\"1\\\\\"; # note", "k # \"1\\"},
        {&dotenv, "KEY='${k}\\n'", "${k}\\n"},
        {&dotenv, "KEY=`k`", "k"},
        {&dotenv, "KEY=$2b$10$k", "$2b$10$k"},
        {&dotenv, "KEY=old\nKEY=k\n#KEY=no\nKEY2=no\nMY_KEY=no\nkey=no", "k"},
        {&dotenv, "KEY=k\nPEM=\"one\nKEY=no\n\"\nB='two\nKEY=no'", "k"},
        {&dotenv, "DIR='C:\\'\nA=it's\nB=\"open\nKEY=\"k\"", "k"},
        {&dotenv, "KEY= # fill in", ""},
        {&json, "\xef\xbb\xbf{\"k\": 99999999999999999999, \"a/b\": [\"],\", {\"\\u006b\": \"a\\/b\"}]}",
         "a/b"},
        {&json, "{\"a/b\": {\"1\": {\"k\": null}}}", ""},
        {&json, "{\"a/b\": [{\"k\": \"no\"}]}", ""},
    };
    for (const row *each = rows; each < rows + KM_COUNT(rows); each++) {
        KM_AUTO(km_reading_drop) km_reading reading = {0};
        KM_AUTO(km_buffer_drop) km_buffer value = {0};
        km_error err;
        if (km_failed(km_key_text_read(each->source, km_slice_of(each->text), &reading, &err)))
            fail_msg("%s: %s", each->text, err.reason);
        if (reading.values[0] != NULL)
            km_secret_emit(reading.values[0], &value);
        assert_string_equal(km_buffer_text(&value), each->expected);
    }
}

TEST(what_programs_would_read_differently_is_refused_unquoted) {
    static const row rows[] = {
        {&dotenv, "KEY=\"hunter2", "opens a quote"},
        {&dotenv, "KEY='hunter2'more", "opens a quote"},
        {&dotenv, "KEY=\xe2\x80\x9chunter2\xe2\x80\x9d", "curly"},
        {&dotenv, "KEY=${hunter2}", "does not expand"},
        {&dotenv, "KEY=\"$(hunter2)\"", "does not expand"},
        {&dotenv, "KEY=\"hunter2\\nx\"", "line break"},
        {&json, "{\"hunter2\": 1, \"hunter2\": 2}", "repeats a name"},
        {&json, "{\"a\": hunter2}", "not JSON"},
    };
    for (const row *each = rows; each < rows + KM_COUNT(rows); each++) {
        KM_AUTO(km_reading_drop) km_reading reading = {0};
        km_error err;
        assert_true(km_failed(km_key_text_read(each->source, km_slice_of(each->text), &reading, &err)));
        assert_non_null(strstr(err.reason, each->expected));
        assert_null(strstr(err.reason, "hunter2"));
    }
}

TEST(a_new_value_leaves_the_rest_as_it_was) {
    static const row rows[] = {
        {&whole, "\xef\xbb\xbf old\r\n", "\xef\xbb\xbf n$w\r\n"},
        {&dotenv, "A=old\nKEY=old # note\r\n", "A=old\nKEY='n$w' # note\r\n"},
        {&dotenv, "KEY=\"old\"", "KEY=\"n\\$w\""},
        {&json, "{\"a/b\" :[1.0,{ \"k\":\"old\" }]}\n", "{\"a/b\" :[1.0,{ \"k\":\"n$w\" }]}\n"},
    };
    for (const row *each = rows; each < rows + KM_COUNT(rows); each++) {
        KM_AUTO(km_buffer_drop) km_buffer saved = {0};
        km_error err;
        assert_false(km_failed(
            km_key_text_replace(each->source, km_slice_of(each->text), KM_SLICE("n$w"), &saved, &err)));
        assert_slice(km_buffer_slice(&saved), each->expected);
    }
}

TEST(every_copy_of_a_key_becomes_its_fake) {
    static const row rows[] = {
        {&dotenv, "KEY=abc\nA='abc'\nB=abcd", "KEY=FAKE\nA='FAKE'\nB=abcd"},
        {&dotenv, "KEY=abc\n# from-elsewhere!", "KEY=FAKE\n# OTHER!"},
        {&json, "{\"a/b\": [\"x long\\/value\", {\"k\": \"long/value\"}], \"long/value\": 1}",
         "{\"a/b\": [\"FAKE\", {\"k\": \"FAKE\"}], \"FAKE\": 1}"},
    };
    const km_secret_spec *secrets[] = {&spec};
    for (const row *each = rows; each < rows + KM_COUNT(rows); each++) {
        KM_AUTO(km_keyring_drop) km_keyring keyring = {0};
        km_keyring_renew(&keyring, km_keyring_add_fake(&keyring, &spec, "A", NULL, KM_SLICE("FAKE")),
                         secret_of(each->source == &json ? "long/value" : "abc"));
        km_keyring_renew(&keyring, km_keyring_conceal_as(&keyring, &spec, "B", KM_SLICE("OTHER")),
                         secret_of("from-elsewhere"));
        KM_AUTO(km_stencil_drop)
        km_stencil stencil = {.task = &(km_task){.secrets = secrets, .secret_count = 1},
                              .text = km_slice_of(each->text),
                              .is_json = each->source == &json};
        KM_AUTO(km_buffer_drop) km_buffer packed = {0};
        KM_AUTO(km_buffer_drop) km_buffer filled = {0};
        km_error err;
        assert_false(km_failed(km_stencil_cut_source(&stencil, &spec, each->source, &err)));
        km_stencil_pack(&stencil, &packed);
        km_stencil_fill(&keyring, km_buffer_slice(&packed), &filled);
        assert_slice(km_buffer_slice(&filled), each->expected);
    }
}

TEST(a_renewed_key_keeps_its_fake_and_its_last_values_stay_concealed) {
    KM_AUTO(km_keyring_drop) km_keyring keyring = {.seed = &(km_seed){{1}}};
    km_key *key = km_keyring_add(&keyring, &spec, "KEY", "KEY", secret_of("<0>"));
    km_slice fake = key->fake;
    for (int i = 1; i <= KM_KEY_MAX_FORMER + 1; i++) {
        KM_AUTO(km_free_drop) char *value = km_format("<%d>", i);
        assert_true(km_keyring_renew(&keyring, key, secret_of(value)));
    }
    uint64_t version = keyring.version;
    assert_false(km_keyring_renew(&keyring, key, secret_of("<9>")));
    assert_int_equal(keyring.version, version);
    assert_true(km_keyring_renew(&keyring, key, secret_of("<5>")) && keyring.version > version);
    assert_null(km_keyring_find_real(&keyring, KM_SLICE("<0>")));
    assert_ptr_equal(km_keyring_find_real(&keyring, KM_SLICE("<1>")), km_keyring_find_fake(&keyring, fake));
    assert_null(
        km_keyring_find_fake(&keyring, km_keyring_conceal(&keyring, &spec, "X", secret_of("x"))->fake));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_read_as_people_write_it),
        cmocka_unit_test(what_programs_would_read_differently_is_refused_unquoted),
        cmocka_unit_test(a_new_value_leaves_the_rest_as_it_was),
        cmocka_unit_test(every_copy_of_a_key_becomes_its_fake),
        cmocka_unit_test(a_renewed_key_keeps_its_fake_and_its_last_values_stay_concealed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

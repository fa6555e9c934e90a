/* The endpoint's URL, its guard and its answers, as pure functions: nothing here opens a socket. */
#include "cli/author/llm_answer.h"
#include "tests/unit/base/rig.h"

static km_llm_endpoint endpoint_of(const char *url, const char *key_variable) {
    km_llm_endpoint endpoint;
    km_error err;
    assert_false(km_failed(km_llm_endpoint_parse(url, key_variable, &endpoint, &err)));
    return endpoint;
}

TEST(a_providers_key_is_chosen_only_for_its_own_host) {
    static const char *const cases[][2] = {
        {"https://API.anthropic.com./v1/messages/", "ANTHROPIC_API_KEY"},
        {"https://api.openai.com/v1/chat/completions?a#b", "OPENAI_API_KEY"},
        {"https://api.openai.com/v1/messages", "none"},
        {"https://api.openai.com.example.test/v1/chat/completions", "none"},
        {"http://localhost:11434/v1/chat/completions", "none"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_llm_endpoint_drop) km_llm_endpoint endpoint = endpoint_of(cases[i][0], NULL);
        assert_string_equal(endpoint.key_variable != NULL ? endpoint.key_variable : "none", cases[i][1]);
    }
}

TEST(a_bad_url_is_explained_and_not_quoted) {
    static const char *const cases[][2] = {
        {"a.test/made-up/messages", "https://"},
        {"https://a.test", "/chat/completions"},
        {"https://a.test/made-up?/messages", "/chat/completions"},
        {"https://me:made-up@a.test/v1/messages", "user name"},
        {"https://a.test/made-up /messages", "space"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_llm_endpoint_drop) km_llm_endpoint endpoint = {0};
        km_error err;
        assert_true(km_failed(km_llm_endpoint_parse(cases[i][0], NULL, &endpoint, &err)));
        assert_non_null(strstr(err.reason, cases[i][1]));
        assert_null(strstr(err.reason, "made-up"));
    }
}

static km_code guard(const char *url, const char *key_variable, const char *second_address,
                     bool is_by_proxy) {
    KM_AUTO(km_llm_endpoint_drop) km_llm_endpoint endpoint = endpoint_of(url, key_variable);
    km_addresses addresses = {.items = {km_address_from_v4(INADDR_LOOPBACK)}, .count = 2};
    assert_true(km_address_parse(km_slice_of(second_address), &addresses.items[1]));
    km_error err;
    return km_llm_endpoint_guard(&endpoint, &addresses, is_by_proxy, &err).code;
}

TEST(the_guard_looks_at_every_address) {
    const char *plain = "http://a.test/messages";
    const char *tls = "https://a.test/messages";
    assert_int_equal(guard(plain, "KEY", "::1", false), KM_E_NONE);
    assert_int_equal(guard(plain, "KEY", "::1", true), KM_E_SECRET_PLAINTEXT);
    assert_int_equal(guard(plain, "KEY", "10.0.0.1", false), KM_E_SECRET_PLAINTEXT);
    assert_int_equal(guard(plain, NULL, "10.0.0.1", false), KM_E_NONE);
    assert_int_equal(guard(tls, "KEY", "10.0.0.1", false), KM_E_NONE);
    assert_int_equal(guard(tls, NULL, "169.254.0.1", false), KM_E_METADATA);
}

TEST(each_kind_of_answer_is_told_apart) {
    static const struct {
        const char *url;
        unsigned status;
        const char *body, *outcome;
    } cases[] = {
        {"http://a.test/messages", 200,
         "{\"content\": [{\"type\": \"text\", \"text\": \"a\"}, 1, {\"type\": \"text\", \"text\": \"b\"}]}",
         "ab"},
        {"http://a.test/messages", 200, "{\"content\": [], \"stop_reason\": \"refusal\"}", "refused"},
        {"http://a.test/messages", 200, "{\"content\": [], \"stop_reason\": \"max_tokens\"}", "was cut off"},
        {"http://a.test/messages", 200, "{\"content\": []}", "gave an empty"},
        {"http://a.test/messages", 200, "<html>",
         "a.test answered 200, but not in the API that its path names: <"},
        {"http://a.test/messages", 529, "{\"error\": {\"message\": \"Busy\"}}",
         "a.test answered 529 (try again later): Busy"},
        {"http://a.test/chat/completions", 200, "{\"choices\": [{\"message\": {\"refusal\": \"No\"}}]}",
         "refused"},
        {"http://a.test/chat/completions", 200, "{\"choices\": []}", "a.test answered 200, but"},
        {"http://a.test/chat/completions", 404, "{\"error\": \"no model\"}", "a.test answered 404: no model"},
        {"http://a.test/chat/completions", 400, "", "a.test answered 400"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_llm_endpoint_drop) km_llm_endpoint endpoint = endpoint_of(cases[i].url, NULL);
        KM_AUTO(km_llm_answer_drop) km_llm_answer answer = {0};
        km_error err;
        km_status status =
            km_llm_answer_read(&endpoint, cases[i].status, km_slice_of(cases[i].body), &answer, &err);
        const char *got = answer.mishap != NULL ? answer.mishap : km_buffer_text(&answer.text);
        assert_memory_equal(km_failed(status) ? err.reason : got, cases[i].outcome, strlen(cases[i].outcome));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_providers_key_is_chosen_only_for_its_own_host),
        cmocka_unit_test(a_bad_url_is_explained_and_not_quoted),
        cmocka_unit_test(the_guard_looks_at_every_address),
        cmocka_unit_test(each_kind_of_answer_is_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

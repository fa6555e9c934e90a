/* `json` rules: the sieve takes what jansson takes, and leaves what the same rule leaves of jansson's tree.
 */
#include <strings.h>

#include "base/control/message.h"
#include "rules/json/sieve.h"
#include "tests/fuzz/fuzz.h"

static const char policy_text[] =
    "{version: 1, tasks: {default: {allow: {host: a.test, json: {"
    "remove: [{at: '/**/x'}, {at: '/*/**', where: {t: '*'}, unless: {t: ok}}]}}}}}";

static km_json_duties duties_of_policy(void) {
    static const km_policy *policy;
    km_policy_file file = {km_slice_of(policy_text), "p.yaml", "/p.yaml", NULL};
    const km_task *task = NULL;
    km_host host;
    km_error err;
    REQUIRE(policy != NULL || !km_failed(km_policy_parse(&file, NULL, &policy, &err)));
    REQUIRE(!km_failed(km_policy_task(policy, NULL, &task, &err)) &&
            km_host_parse(KM_SLICE("a.test"), &host));
    return km_json_duties_on(
        task,
        &(km_request_facts){.host = &host, .port = 443, .method = KM_SLICE("POST"), .path = KM_SLICE("/")});
}

static json_t *load(km_slice text, json_error_t *flaw) {
    return json_loadb(text.ptr, text.len,
                      JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                      flaw);
}

static bool has_bad_type(const json_t *part) {
    const json_t *type = json_object_get(part, "t");
    return json_object_get(part, "T") != NULL ||
           (type != NULL && (json_string_length(type) != 2 || strcmp(json_string_value(type), "ok") != 0));
}

/* NOLINTNEXTLINE(misc-no-recursion): the sieve has bounded the depth */
static uint64_t prune(json_t *parent) {
    uint64_t removed = 0;
    const char *key = NULL;
    json_t *child = NULL;
    void *next = NULL;
    json_object_foreach_safe(parent, next, key, child) {
        bool goes = strcasecmp(key, "x") == 0 || has_bad_type(child);
        removed += goes ? json_object_del(parent, key) == 0 : prune(child);
    }
    for (size_t i = json_array_size(parent); i-- > 0;) {
        child = json_array_get(parent, i);
        removed += has_bad_type(child) ? json_array_remove(parent, i) == 0 : prune(child);
    }
    return removed;
}

/* jansson takes a raw NUL for the end of a number or a literal. */
static bool has_cause(km_slice input, const km_verdict *verdict) {
    return strstr(verdict->reason, "another case") != NULL || strstr(verdict->reason, "limit") != NULL ||
           input.len > KM_KIB(4) || km_slice_has(input, '\0');
}

/* It takes neither a huge number nor half a surrogate pair. */
static bool is_beyond_jansson(const json_error_t *flaw) {
    return json_error_code(flaw) == json_error_numeric_overflow ||
           strstr(flaw->text, "invalid Unicode") != NULL;
}

static void check(km_slice input) {
    KM_AUTO(km_json_duties_drop) km_json_duties duties = duties_of_policy();
    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    km_buffer_add(&body, input);
    km_json_sieve *sieve = km_json_sieve_new(&duties, &body);
    km_verdict verdict = {0};
    km_sieve_result result = KM_SIEVE_UNFINISHED;
    while (result == KM_SIEVE_UNFINISHED)
        result =
            km_json_sieve_run(sieve, &(size_t){1 + fuzz_seed_of(km_slice_take(input, 4)) % 512}, &verdict);
    km_json_sieve_free(sieve);
    if (input.len == 0)
        return;

    json_error_t flaw;
    KM_AUTO(km_json_drop) json_t *tree = load(input, &flaw);
    if (result == KM_SIEVE_REFUSED || tree == NULL) {
        REQUIRE(result == KM_SIEVE_REFUSED ? tree == NULL || has_cause(input, &verdict)
                                           : is_beyond_jansson(&flaw));
        return;
    }
    KM_AUTO(km_json_drop) json_t *left = load(km_buffer_slice(&body), &flaw);
    REQUIRE(prune(tree) == duties.removed && json_equal(tree, left));
    REQUIRE(duties.removed > 0 || km_slice_eq(input, km_buffer_slice(&body)));
}

FUZZ(check)

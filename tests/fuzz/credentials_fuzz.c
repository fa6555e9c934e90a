/* Credentials in a request's head, and AWS's signed chunks. The input is a host, a target and headers, a line
 * each, then an empty line and a body. */
#include "proxy/aws/canonical.h"
#include "proxy/aws/chunks.h"
#include "proxy/aws/claim.h"
#include "proxy/aws/endpoint.h"
#include "proxy/secrets/foreign.h"
#include "proxy/secrets/swap.h"
#include "rules/host_pattern.h"
#include "tests/fuzz/fuzz.h"

static char own_header[] = "x-token", own_parameter[] = "key";
static const km_host_pattern any_test_host = {KM_SLICE_INIT("test"), .covers_subdomains = true};
static const km_secret_spec plain = {.name = "KEY",
                                     .hosts = &any_test_host,
                                     .host_count = 1,
                                     .headers = {(char *[]){own_header}, 1},
                                     .query = {(char *[]){own_parameter}, 1}};
static const km_secret_spec aws = {
    .name = "AWS", .type = KM_SECRET_AWS, .hosts = &any_test_host, .host_count = 1};

static void add_key(km_keyring *keyring, const km_secret_spec *spec, km_slice fake, km_slice value) {
    km_secret *real = NULL;
    km_error err;
    REQUIRE(!km_failed(km_secret_new(value, &real, &err)));
    km_keyring_renew(keyring, km_keyring_add_fake(keyring, spec, spec->name, NULL, fake), real);
}

/* Only what is marked as holding a key changes, and never into something that would break the head. */
static void check_swap(const km_host *host, const km_head *request) {
    KM_AUTO(km_keyring_drop) km_keyring keyring = {0};
    add_key(&keyring, &plain, KM_SLICE("FAKE"), KM_SLICE("a real&key"));
    add_key(&keyring, &aws, KM_SLICE("ID"), KM_SLICE("never swapped"));
    km_swap swap;
    km_error err;
    if (km_failed(km_swap_find(&keyring, request, &swap, &err)))
        return;
    const km_task task = {.secrets = (const km_secret_spec *[]){&plain, &aws}, .secret_count = 2};
    km_code code = km_foreign_check(&task, &keyring, &(km_request_facts){.host = host}, request, &err).code;
    REQUIRE(code == KM_E_NONE || code == KM_E_FOREIGN_CREDENTIAL);
    KM_AUTO(km_swapped_drop) km_swapped space = {0};
    km_head out = *request;
    km_swap_apply(&keyring, &swap, &out, &space);
    REQUIRE(out.has_key_in_target != km_slice_eq(out.target, request->target));
    REQUIRE(km_slice_eq(km_head_path(&out), km_head_path(request)) && !km_slice_has(out.target, ' '));
    for (size_t i = 0; i < out.fields.count; i++) {
        const km_field *field = &out.fields.items[i];
        REQUIRE(field->is_sensitive != km_slice_eq(field->value, request->fields.items[i].value));
        REQUIRE(!field->is_sensitive || !km_slice_ends(field->value, KM_SLICE("never swapped")));
    }
}

static void check_claim(const km_host *host, const km_head *request) {
    km_claim claim;
    km_error err;
    if (km_failed(km_claim_read(request, &claim, &err)))
        return;
    REQUIRE(!fuzz_has_control(claim.scope.text) && !fuzz_has_control(claim.time));
    REQUIRE(km_failed(km_endpoint_check(host, false, &claim.scope, &err)) ||
            !km_failed(km_endpoint_check(host, true, &claim.scope, &err)));
    for (km_path_spelling path = KM_PATH_TIDIED; path <= KM_PATH_REENCODED; path++) {
        KM_AUTO(km_buffer_drop) km_buffer canonical = {0};
        km_canonical_form form = {claim.headers, KM_SLICE("payload"), path};
        if (!km_failed(km_canonical_write(request, &form, &canonical, &err)))
            REQUIRE(km_slice_contains(km_buffer_slice(&canonical), KM_SLICE("\nhost:")));
    }
}

static size_t passed_bytes;

static KM_RESULT count_bytes(km_filter *filter, km_slice data, km_error *err) {
    (void)filter, (void)err;
    passed_bytes += data.len;
    return KM_OK;
}

static KM_RESULT accept_end(km_filter *filter, km_ending *ending, km_error *err) {
    (void)filter, (void)ending, (void)err;
    return KM_OK;
}

/* No fuzzer finds a signature, so each part of the body before a '|' is made a chunk that is rightly signed.
 */
static void sign_parts(km_sigv4_signer signer, km_slice body, km_buffer *out) {
    while (km_slice_has(body, '|')) {
        km_slice data = km_slice_cut(&body, '|');
        km_digest hash = km_sigv4_hash(data);
        km_sigv4_sign(&signer, KM_SIGV4_CHUNK, &hash);
        km_buffer_format(out, "%zx;chunk-signature=%.64s\r\n", data.len, signer.last.hex);
        km_buffer_add(out, data);
        km_buffer_add_text(out, data.len > 0 ? "\r\n" : "");
    }
    km_buffer_add(out, body);
}

static void check_chunks(km_slice body, uint64_t seed) {
    static const km_filter_ops sink_ops = {.body = count_bytes, .end = accept_end};
    km_sigv4_signer fake = {.key = {1}};
    km_sigv4_signer real = {.key = {2}};
    KM_AUTO(km_buffer_drop) km_buffer wire = {0};
    sign_parts(fake, body, &wire);
    km_share share = {.max_bytes = KM_MIB(256)};
    km_filter sink = {.ops = &sink_ops};
    KM_AUTO(km_chunks_drop)
    km_chunks chunks = {&fake, &real, seed % 2 == 1, &share, .filter = {&km_chunks_ops, &sink}};
    size_t piece = 1 + seed / 2 % 200;
    km_error err;
    passed_bytes = 0;
    km_status status = KM_OK;
    for (km_slice rest = km_buffer_slice(&wire); rest.len > 0 && !km_failed(status);
         rest = km_slice_skip(rest, piece))
        status = km_filter_body(&chunks.filter, km_slice_take(rest, piece), &err);
    bool is_whole = !km_failed(status) && !km_failed(km_filter_end(&chunks.filter, &(km_ending){0}, &err));
    REQUIRE(!is_whole || passed_bytes == km_buffer_len(&wire));
    REQUIRE(passed_bytes == 0 || km_slice_has(body, '|'));
}

static void check(km_slice input) {
    uint64_t seed = fuzz_seed_of(input);
    km_field fields[16];
    km_head request = {.method = KM_SLICE("POST"), .fields.items = fields, .has_body = true};
    request.authority = km_slice_cut(&input, '\n');
    km_slice target = km_slice_cut(&input, '\n');
    request.target = km_slice_cut(&target, ' ');
    for (km_slice line = km_slice_cut(&input, '\n'); line.len > 0 && request.fields.count < KM_COUNT(fields);
         line = km_slice_cut(&input, '\n')) {
        km_slice name = km_slice_cut(&line, ':');
        fields[request.fields.count++] = (km_field){.name = name, .value = km_slice_trim(line)};
    }
    km_host host;
    if (km_host_parse(request.authority, &host)) {
        check_swap(&host, &request);
        check_claim(&host, &request);
    }
    check_chunks(input, seed);
}

FUZZ(check)

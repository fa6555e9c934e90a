/* The keys and signatures are the examples that AWS publishes for SigV4 and for S3. */
#include "base/memory.h"
#include "proxy/aws/canonical.h"
#include "proxy/aws/chunks.h"
#include "proxy/aws/claim.h"
#include "proxy/aws/echo.h"
#include "proxy/aws/endpoint.h"
#include "tests/unit/base/rig.h"

#define FIELD(name, value) ((km_field){KM_SLICE(name), km_slice_of(value), false})
#define S3_KEY KM_SLICE("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY")
#define NO_BYTES "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define SIGNED(rest) "AWS4-HMAC-SHA256 Credential=ID/20150830/us-east-1/service/aws4_request, " rest
#define USUAL SIGNED("SignedHeaders=host;x-amz-date, Signature=" NO_BYTES)

static void assert_signs(const km_head *request, km_slice key, km_path_spelling path, const char *signature) {
    km_claim claim;
    km_error err;
    assert_false(km_failed(km_claim_read(request, &claim, &err)));
    KM_AUTO(km_buffer_drop) km_buffer canonical = {0};
    km_canonical_form form = {claim.headers, KM_SLICE(NO_BYTES), path};
    assert_false(km_failed(km_canonical_write(request, &form, &canonical, &err)));
    km_digest hash = km_sigv4_hash(km_buffer_slice(&canonical));
    km_sigv4_signer signer;
    km_sigv4_signer_open(&signer, key, claim.time, &claim.scope);
    assert_true(km_sigv4_verify(&signer, KM_SIGV4_REQUEST, &hash, km_slice_of(signature)));
    assert_false(km_sigv4_verify(&signer, KM_SIGV4_REQUEST, &hash, KM_SLICE(NO_BYTES)));
}

TEST(the_published_requests_get_their_signatures) {
    static const char vanilla[] = "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31";
    static const char *const cases[][2] = {
        {"/", vanilla},
        {"//", vanilla},
        {"/./", vanilla},
        {"/example1/example2/../..", vanilla},
        {"/?Param2=value2&Param1=value1", "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
    };
    km_field fields[] = {FIELD("X-Amz-Date", "20150830T123600Z"), FIELD("Authorization", USUAL)};
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_signs(&(km_head){KM_SLICE("GET"), KM_SLICE("example.amazonaws.com"), km_slice_of(cases[i][0]),
                                .fields = {fields, KM_COUNT(fields)}},
                     KM_SLICE("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"), KM_PATH_TIDIED, cases[i][1]);
}

TEST(the_published_request_to_s3_gets_its_signature) {
    km_field fields[] = {
        FIELD("Range", "bytes=0-9"), FIELD("x-amz-content-sha256", NO_BYTES),
        FIELD("x-amz-date", "20130524T000000Z"),
        FIELD("Authorization",
              "AWS4-HMAC-SHA256 Credential=ID/20130524/us-east-1/s3/aws4_request,"
              "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,Signature=" NO_BYTES)};
    assert_signs(&(km_head){KM_SLICE("GET"), KM_SLICE("examplebucket.s3.amazonaws.com"),
                            KM_SLICE("/test.txt"), .fields = {fields, KM_COUNT(fields)}},
                 S3_KEY, KM_PATH_AS_SENT, "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
}

TEST(a_claim_that_is_not_whole_is_refused_with_its_flaw) {
    static const char *const cases[][3] = {
        {"AWS ID:c2ln", "20150830T123600Z", "version 2"},
        {"AWS4-ECDSA-P256-SHA256 Credential=ID/20150830/s3/aws4_request", "20150830T123600Z", "SigV4a"},
        {"AWS4-HMAC-SHA256 Credential=ID/20150830/a/b/aws4_request/c", "20150830T123600Z", "Credential"},
        {SIGNED("SignedHeaders=host;x-amz-date, Signature=abc"), "20150830T123600Z", "64 hex"},
        {SIGNED("SignedHeaders=x-amz-date, Signature=" NO_BYTES), "20150830T123600Z", "must cover"},
        {SIGNED("SignedHeaders=host, Signature=" NO_BYTES), "20150830T123600Z", "must cover"},
        {SIGNED("SignedHeaders=x-amz-date;host, Signature=" NO_BYTES), "20150830T123600Z", "in order"},
        {SIGNED("SignedHeaders=host;host;x-amz-date, Signature=" NO_BYTES), "20150830T123600Z", "in order"},
        {USUAL, "20150831T123600Z", "another day"},
        {USUAL, "20150830T1236 0Z", "one X-Amz-Date"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_field fields[] = {FIELD("authorization", cases[i][0]), FIELD("x-amz-date", cases[i][1])};
        km_claim claim;
        km_error err;
        assert_slice(km_claim_key_id(fields[0].value), "ID");
        assert_int_equal(km_claim_read(&(km_head){.fields = {fields, 2}}, &claim, &err).code,
                         KM_E_BAD_REQUEST);
        assert_non_null(strstr(err.reason, cases[i][2]));
    }
}

typedef enum { NEVER, IF_NAMED, ALWAYS } fit;

TEST(a_scope_must_fit_its_host) {
    static const struct {
        const char *host, *service, *region;
        fit expected;
    } cases[] = {
        {"sqs.eu-west-1.amazonaws.com", "sqs", "eu-west-1", ALWAYS},
        {"sqs.eu-west-1.amazonaws.com", "sqs", "us-east-1", NEVER},
        {"sqs.eu-west-1.amazonaws.com", "sts", "eu-west-1", NEVER},
        {"a.b.s3.dualstack.eu-west-1.amazonaws.com", "s3", "eu-west-1", ALWAYS},
        {"a.s3-fips.us-gov-west-1.amazonaws.com", "s3", "us-gov-west-1", ALWAYS},
        {"a.s3-fips-us-gov-west-1.amazonaws.com", "s3", "us-gov-west-1", ALWAYS},
        {"a.s3-us-west-2.amazonaws.com", "s3", "us-west-2", ALWAYS},
        {"a.s3-us-west-2.amazonaws.com", "s3", "us-east-1", NEVER},
        {"a.us-west-2.s3.amazonaws.com", "s3", "eu-west-1", ALWAYS},
        {"a.s3-accelerate.dualstack.amazonaws.com", "s3", "eu-west-1", ALWAYS},
        {"s3-external-1.amazonaws.com", "s3", "us-east-1", ALWAYS},
        {"sts.s3.amazonaws.com", "sts", "us-east-1", NEVER},
        {"s3.cn-north-1.amazonaws.com.cn", "s3", "cn-north-1", ALWAYS},
        {"route53.amazonaws.com", "route53", "us-east-1", ALWAYS},
        {"route53.amazonaws.com", "route53", "eu-west-1", NEVER},
        {"route53.us-gov.amazonaws.com", "route53", "us-gov-west-1", ALWAYS},
        {"ec2.us-east-2.api.aws", "ec2", "us-east-2", ALWAYS},
        {"bedrock-runtime-fips.us-east-1.amazonaws.com", "bedrock", "us-east-1", ALWAYS},
        {"runtime.sagemaker.us-east-1.amazonaws.com", "sagemaker", "us-east-1", ALWAYS},
        {"email.us-east-1.amazonaws.com", "ses", "us-east-1", ALWAYS},
        {"123456789012.ddb.us-east-1.amazonaws.com", "dynamodb", "us-east-1", ALWAYS},
        {"sts.amazonaws.com", "sts", "us-east-1", IF_NAMED},
        {"sts-fips.us-east-2.amazonaws.com", "sts", "us-east-2", IF_NAMED},
        {"iam.global.api.aws", "iam", "us-east-1", IF_NAMED},
        {"api.ecr.us-east-1.amazonaws.com", "ecr", "us-east-1", IF_NAMED},
        {"s3-control.us-east-1.amazonaws.com", "s3", "us-east-1", IF_NAMED},
        {"a--use1-az4--x-s3.s3express-use1-az4.us-east-1.amazonaws.com", "s3express", "us-east-1", IF_NAMED},
        {"api.execute-api.us-east-1.amazonaws.com", "execute-api", "us-east-1", IF_NAMED},
        {"abc.lambda-url.us-east-1.on.aws", "lambda", "us-east-1", IF_NAMED},
        {"search-abc.eu-west-1.es.amazonaws.com", "es", "eu-west-1", IF_NAMED},
        {"abc.service-to-come.us-east-1.amazonaws.com", "service-to-come", "us-east-1", IF_NAMED},
        {"bucket.vpce-1a-2b.s3.us-east-1.vpce.amazonaws.com", "s3", "us-east-1", IF_NAMED},
        {"ec2-203-0-113-1.compute-1.amazonaws.com", "ec2", "us-east-1", NEVER},
        {"s3.us-east-1.elb.amazonaws.com", "s3", "us-east-1", NEVER},
        {"files.example.test", "s3", "auto", ALWAYS},
        {"api.example.test", "execute-api", "us-east-1", IF_NAMED},
        {"files.example.test", "sts", "us-east-1", NEVER},
        {"sts.example.test", "sts", "us-east-1", IF_NAMED},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_host host;
        km_error err;
        assert_true(km_host_parse(km_slice_of(cases[i].host), &host));
        km_sigv4_scope scope = {.region = km_slice_of(cases[i].region),
                                .service = km_slice_of(cases[i].service)};
        fit found = !km_failed(km_endpoint_check(&host, false, &scope, &err))  ? ALWAYS
                    : !km_failed(km_endpoint_check(&host, true, &scope, &err)) ? IF_NAMED
                                                                               : NEVER;
        if (found != cases[i].expected)
            fail_msg("%s for %s in %s: %u", cases[i].host, cases[i].service, cases[i].region, found);
    }
}

typedef struct {
    km_filter filter;
    km_buffer got;
} sink;

static KM_RESULT keep(km_filter *filter, km_slice data, km_error *err) {
    (void)err;
    km_buffer_add(&KM_OWNER(filter, sink, filter)->got, data);
    return KM_OK;
}

static KM_RESULT accept_end(km_filter *filter, km_ending *ending, km_error *err) {
    (void)filter, (void)ending, (void)err;
    return KM_OK;
}

static const km_filter_ops sink_ops = {.body = keep, .end = accept_end};

static KM_RESULT feed(km_filter *filter, km_slice body, size_t piece, km_error *err) {
    for (; body.len > 0; body = km_slice_skip(body, piece))
        KM_TRY(km_filter_body(filter, km_slice_take(body, piece), err));
    return km_filter_end(filter, &(km_ending){0}, err);
}

/* The seed, three chunks, and the trailer if there is one. */
static const char *const plain_chain[] = {"4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9",
                                          "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
                                          "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
                                          "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9",
                                          NULL};
static const char *const trailer_chain[] = {
    "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e",
    "b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
    "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
    "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
    "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435"};

static km_buffer published_body(const char *const *chain) {
    static const size_t sizes[] = {65536, 1024, 0};
    km_buffer body = {0};
    for (size_t i = 0; i < KM_COUNT(sizes); i++) {
        km_buffer_format(&body, "%s%zx;chunk-signature=%s\r\n", i > 0 ? "\r\n" : "", sizes[i], chain[i + 1]);
        memset(km_buffer_reserve(&body, sizes[i]), 'a', sizes[i]);
        km_buffer_commit(&body, sizes[i]);
    }
    if (chain[4] != NULL)
        km_buffer_format(&body, "x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:%s\r\n", chain[4]);
    km_buffer_add_text(&body, "\r\n");
    return body;
}

static km_code sign_again(const char *const *chain, const km_slice keys[2], km_buffer *body, size_t piece) {
    km_sigv4_signer signers[2];
    for (size_t i = 0; i < KM_COUNT(signers); i++) {
        km_sigv4_signer_open(&signers[i], keys[i], KM_SLICE("20130524T000000Z"),
                             &(km_sigv4_scope){.text = KM_SLICE("20130524/us-east-1/s3/aws4_request")});
        memcpy(signers[i].last.hex, chain[0], sizeof(km_digest));
    }
    sink out = {.filter.ops = &sink_ops};
    km_share share = {.max_bytes = KM_MIB(256)};
    km_chunks chunks = {&signers[0], &signers[1], chain[4] != NULL, &share,
                        .filter = {&km_chunks_ops, &out.filter}};
    km_error err;
    km_status status = feed(&chunks.filter, km_buffer_slice(body), piece, &err);
    km_chunks_drop(&chunks);
    assert_int_equal(share.bytes, 0);
    km_buffer_drop(body);
    *body = out.got;
    return status.code;
}

TEST(the_published_chunks_pass_to_another_key_and_back_however_they_are_split) {
    static const size_t pieces[] = {1, 2, 87, 4096, 1 << 20};
    for (size_t i = 0; i < 2 * KM_COUNT(pieces); i++) {
        const char *const *chain = i % 2 == 0 ? plain_chain : trailer_chain;
        KM_AUTO(km_buffer_drop) km_buffer published = published_body(chain);
        KM_AUTO(km_buffer_drop) km_buffer body = published_body(chain);
        assert_int_equal(sign_again(chain, (km_slice[]){S3_KEY, KM_SLICE("other")}, &body, pieces[i / 2]), 0);
        for (size_t j = 1; j < 5 && chain[j] != NULL; j++)
            assert_false(km_slice_contains(km_buffer_slice(&body), km_slice_of(chain[j])));
        assert_int_equal(sign_again(chain, (km_slice[]){KM_SLICE("other"), S3_KEY}, &body, pieces[i / 2]), 0);
        assert_true(km_slice_eq(km_buffer_slice(&body), km_buffer_slice(&published)));
    }
}

TEST(chunks_that_are_changed_or_cut_never_reach_their_end) {
    for (size_t back = 5; back < 1400; back += 7)
        for (int is_cut = 0; is_cut < 2; is_cut++) {
            KM_AUTO(km_buffer_drop) km_buffer body = published_body(trailer_chain);
            if (is_cut)
                km_buffer_truncate(&body, km_buffer_len(&body) - back);
            else
                body.data[body.end - back] = '#';
            assert_int_not_equal(sign_again(trailer_chain, (km_slice[]){S3_KEY, S3_KEY}, &body, 4096), 0);
            assert_false(km_slice_contains(km_buffer_slice(&body), KM_SLICE("\n0;")));
            assert_false(km_slice_has(km_buffer_slice(&body), '#'));
        }
}

TEST(an_error_loses_the_signatures_that_it_quotes_however_it_is_split) {
    for (size_t piece = 1; piece < 40; piece++) {
        sink out = {.filter.ops = &sink_ops};
        km_echo echo = {.filter = {&km_echo_ops, &out.filter}, .is_error = true};
        km_error err;
        assert_false(km_failed(feed(&echo.filter,
                                    KM_SLICE("<<SignatureProvided>1f</SignatureProvided>SSignature=2e, kept"
                                             "<CanonicalRequestBytes>47 45</CanonicalRequestBytes>"),
                                    piece, &err)));
        assert_slice(km_buffer_slice(&out.got),
                     "<<SignatureProvided>00</SignatureProvided>SSignature=00, kept"
                     "<CanonicalRequestBytes>00000</CanonicalRequestBytes>");
        km_buffer_drop(&out.got);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_published_requests_get_their_signatures),
        cmocka_unit_test(the_published_request_to_s3_gets_its_signature),
        cmocka_unit_test(a_claim_that_is_not_whole_is_refused_with_its_flaw),
        cmocka_unit_test(a_scope_must_fit_its_host),
        cmocka_unit_test(the_published_chunks_pass_to_another_key_and_back_however_they_are_split),
        cmocka_unit_test(chunks_that_are_changed_or_cut_never_reach_their_end),
        cmocka_unit_test(an_error_loses_the_signatures_that_it_quotes_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

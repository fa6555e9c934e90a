#include "proxy/aws/signing.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/aws/canonical.h"
#include "proxy/aws/chunks.h"
#include "proxy/aws/claim.h"
#include "proxy/aws/echo.h"
#include "proxy/aws/endpoint.h"

/* AWS allows 15 minutes. A client may be correcting for a wrong clock, but must not get signatures to keep.
 */
enum { MAX_SKEW_S = 3600 };

#define AUTHORIZATION KM_SLICE("authorization")

struct km_signing {
    const km_aws_keys *keys;
    const km_head *request;
    km_claim claim;
    km_canonical_form form;
    EVP_MD_CTX *hashing; /* NULL unless the body is being read */
    km_digest body_hash;
    km_sigv4_signer fake, real;
    km_filter head_filter;
    km_chunks chunks;
    km_echo echo;
};

static bool has_signed_chunks(const km_claim *claim) {
    return claim->payload_kind == KM_PAYLOAD_CHUNKS || claim->payload_kind == KM_PAYLOAD_CHUNKS_AND_TRAILER;
}

static KM_RESULT read_claim(const km_aws_keys *keys, const km_head *request, km_claim *out, km_error *err) {
    const km_field *authorization = km_fields_find(request->fields, AUTHORIZATION);
    if (authorization == NULL || !km_slice_eq(km_claim_key_id(authorization->value), keys->id->fake))
        return km_fail(err, KM_E_BAD_REQUEST,
                       "a presigned URL can't work here, nor can any other use of the fakes of secret %s but "
                       "a SigV4 Authorization header; have the SDK send the request itself",
                       keys->id->spec->name);
    KM_TRY(km_claim_read(request, out, err));
    if (labs(out->seconds - time(NULL)) > MAX_SKEW_S)
        return km_fail(err, KM_E_BAD_REQUEST, "the X-Amz-Date is over an hour from this machine's clock");
    if (request->fields.count == KM_HEAD_MAX_FIELDS) /* the token needs one */
        return km_fail(err, KM_E_HEAD_TOO_LARGE, KM_HEAD_LIMIT_REASON);
    return KM_OK;
}

KM_RESULT km_signing_new(const km_aws_keys *keys, const km_head *request, const km_request_facts *facts,
                         km_share *share, km_signing **out, km_error *err) {
    km_claim claim;
    KM_TRY(read_claim(keys, request, &claim, err));
    KM_TRY(km_endpoint_check(facts->host, km_secret_names_exactly(keys->id->spec, facts), &claim.scope, err));
    km_signing *signing = *out = KM_NEW(km_signing);
    signing->keys = keys;
    signing->request = request;
    signing->claim = claim;
    signing->chunks.share = share;
    if (claim.payload_kind == KM_PAYLOAD_TO_HASH)
        signing->hashing = km_sigv4_hash_begin();
    return KM_OK;
}

bool km_signing_needs_body(const km_signing *signing) {
    return signing->claim.payload_kind == KM_PAYLOAD_TO_HASH && signing->request->has_body;
}

void km_signing_add_body(km_signing *signing, km_slice piece) {
    if (signing->hashing == NULL)
        signing->hashing = km_sigv4_hash_begin();
    km_sigv4_hash_add(signing->hashing, piece);
}

static KM_RESULT hash_request(const km_head *request, const km_canonical_form *form, km_digest *out,
                              km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer canonical = {.is_sensitive = true};
    KM_TRY(km_canonical_write(request, form, &canonical, err));
    *out = km_sigv4_hash(km_buffer_slice(&canonical));
    return KM_OK;
}

static KM_RESULT verify_with_path(km_signing *signing, km_path_spelling path, km_error *err) {
    km_digest hash;
    signing->form.path = path;
    KM_TRY(hash_request(signing->request, &signing->form, &hash, err));
    if (km_sigv4_verify(&signing->fake, KM_SIGV4_REQUEST, &hash, signing->claim.signature))
        return KM_OK;
    return km_fail(err, KM_E_FOREIGN_CREDENTIAL,
                   "the AWS signature is not that of this request under the sandbox's AWS_SECRET_ACCESS_KEY");
}

KM_RESULT km_signing_verify(km_signing *signing, km_error *err) {
    const km_claim *claim = &signing->claim;
    signing->form = (km_canonical_form){.headers = claim->headers, .payload = claim->payload};
    if (claim->payload_kind == KM_PAYLOAD_TO_HASH) {
        signing->body_hash = km_sigv4_hash_finish(signing->hashing);
        signing->hashing = NULL;
        signing->form.payload = km_digest_slice(&signing->body_hash);
    }
    km_sigv4_signer_open(&signing->fake, signing->keys->secret->fake, claim->time, &claim->scope);
    if (!km_service_is_s3(claim->scope.service))
        return verify_with_path(signing, KM_PATH_TIDIED, err);
    return km_failed(verify_with_path(signing, KM_PATH_AS_SENT, err))
               ? verify_with_path(signing, KM_PATH_REENCODED, err)
               : KM_OK;
}

void km_signing_replace_body(km_signing *signing, km_fields fields) {
    signing->body_hash = km_sigv4_hash_finish(signing->hashing);
    signing->hashing = NULL;
    if (!km_sigv4_is_digest(signing->form.payload))
        return;
    signing->form.payload = km_digest_slice(&signing->body_hash);
    for (size_t i = 0; i < fields.count; i++)
        if (km_field_is(&fields.items[i], KM_AWS_PAYLOAD_HEADER))
            fields.items[i].value = signing->form.payload;
}

static void add_name(km_slice name, km_buffer *list) {
    km_buffer_add_text(list, km_buffer_len(list) > 0 ? ";" : "");
    km_buffer_add(list, name);
}

/* Those that the client signed and that go on, with the token if there is one. The framing may yet change. */
static void list_headers(const km_signing *signing, const km_head *outgoing, km_buffer *list) {
    bool owes_token = signing->keys->has_token;
    for (km_slice names = signing->claim.headers; names.len > 0;) {
        km_slice name = km_slice_cut(&names, ';');
        if (owes_token && km_claim_compare_names(KM_AWS_TOKEN_HEADER, name) < 0) {
            add_name(KM_AWS_TOKEN_HEADER, list);
            owes_token = false;
        }
        bool goes_on = km_slice_eq(name, KM_SLICE("host")) ||
                       (km_slice_eq(name, KM_SLICE("content-length")) && outgoing->has_length) ||
                       km_fields_find(outgoing->fields, name) != NULL;
        if (goes_on && !km_slice_eq(name, KM_AWS_TOKEN_HEADER))
            add_name(name, list);
    }
    if (owes_token)
        add_name(KM_AWS_TOKEN_HEADER, list);
}

static KM_RESULT write_authorization(km_signing *signing, const km_head *outgoing, km_buffer *out,
                                     km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer headers = {0};
    list_headers(signing, outgoing, &headers);
    km_canonical_form form = signing->form;
    form.headers = km_buffer_slice(&headers);
    km_digest hash;
    KM_TRY(hash_request(outgoing, &form, &hash, err));

    const km_claim *claim = &signing->claim;
    KM_AUTO(km_buffer_drop) km_buffer secret_key = {0};
    km_secret_emit(signing->keys->secret->real, &secret_key);
    km_sigv4_signer_open(&signing->real, km_buffer_slice(&secret_key), claim->time, &claim->scope);
    km_sigv4_sign(&signing->real, KM_SIGV4_REQUEST, &hash);

    km_buffer_add_text(out, KM_SIGV4_ALGORITHM " Credential=");
    km_secret_emit(signing->keys->id->real, out);
    km_buffer_format(out, "/%.*s, SignedHeaders=%.*s, Signature=", KM_SLICE_ARGS(claim->scope.text),
                     KM_SLICE_ARGS(form.headers));
    km_buffer_add(out, km_digest_slice(&signing->real.last));
    if (!has_signed_chunks(claim))
        km_sigv4_signer_drop(&signing->real);
    return KM_OK;
}

static void add_field(km_fields *fields, km_slice name, const km_buffer *value) {
    fields->items[fields->count++] = (km_field){name, km_buffer_slice(value), .is_sensitive = true};
}

static KM_RESULT sign_head(km_filter *filter, km_head *head, km_error *err) {
    km_signing *signing = KM_OWNER(filter, km_signing, head_filter);
    km_field fields[KM_HEAD_MAX_FIELDS + 1];
    km_head outgoing = *head;
    outgoing.fields.items = memcpy(fields, head->fields.items, head->fields.count * sizeof *fields);
    km_fields_remove(&outgoing.fields, AUTHORIZATION);
    km_fields_remove(&outgoing.fields, KM_AWS_TOKEN_HEADER);
    if (km_signing_needs_body(signing)) /* it has been answered */
        km_fields_remove(&outgoing.fields, KM_SLICE("expect"));
    KM_AUTO(km_buffer_drop) km_buffer token = {0};
    if (signing->keys->has_token) {
        km_secret_emit(signing->keys->token->real, &token);
        add_field(&outgoing.fields, KM_AWS_TOKEN_HEADER, &token);
    }
    KM_AUTO(km_buffer_drop) km_buffer authorization = {.is_sensitive = true};
    KM_TRY(write_authorization(signing, &outgoing, &authorization, err));
    add_field(&outgoing.fields, AUTHORIZATION, &authorization);
    return km_filter_head(filter->next, &outgoing, err);
}

/* A body that is sent again starts its chain of signatures again. */
static void attach_chunks(km_signing *signing, km_pipe *up) {
    memcpy(signing->fake.last.hex, signing->claim.signature.ptr, sizeof signing->fake.last.hex);
    km_chunks_drop(&signing->chunks);
    signing->chunks = (km_chunks){.fake = &signing->fake,
                                  .real = &signing->real,
                                  .has_trailer = signing->claim.payload_kind == KM_PAYLOAD_CHUNKS_AND_TRAILER,
                                  .share = signing->chunks.share};
    km_pipe_add_last_filter(up, &signing->chunks.filter, &km_chunks_ops);
}

void km_signing_attach(km_signing *signing, km_pipe *up, km_pipe *down) {
    static const km_filter_ops head_ops = {.head = sign_head};
    km_pipe_add_last_filter(up, &signing->head_filter, &head_ops);
    if (has_signed_chunks(&signing->claim))
        attach_chunks(signing, up);
    km_pipe_add_last_filter(down, &signing->echo.filter, &km_echo_ops);
}

void km_signing_end(km_signing *signing) {
    EVP_MD_CTX_free(signing->hashing);
    km_chunks_drop(&signing->chunks);
    km_sigv4_signer_drop(&signing->real);
}

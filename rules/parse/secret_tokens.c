/* The keys of a secret that only `type: oauth2` and `type: login` have. */
#include "rules/parse/values.h"

static KM_RESULT require_oauth2(const km_builder *builder, km_error *err) {
    return builder->secret->type == KM_SECRET_OAUTH2
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "'%s' needs 'type: oauth2'", builder->key);
}

KM_RESULT km_read_token_url(km_builder *builder, km_slice text, km_error *err) {
    km_secret_spec *secret = builder->secret;
    if (secret->type != KM_SECRET_LOGIN)
        KM_TRY(require_oauth2(builder, err));
    KM_TRY(km_parse_url(builder, text, &secret->token_url, err));
    if (!secret->token_url->is_tls && !secret->allows_plaintext)
        return km_fail(err, KM_E_POLICY,
                       "'token_url' must be https, unless the secret says 'plaintext: true'");
    return KM_OK;
}

KM_RESULT km_read_client_id(km_builder *builder, km_slice text, km_error *err) {
    builder->secret->client_id = km_arena_text(builder->arena, text);
    return require_oauth2(builder, err);
}

KM_RESULT km_add_token_scope(km_builder *builder, km_slice text, km_error *err) {
    enum { MAX_SCOPE_BYTES = 4096 };
    const char *before = builder->secret->scope != NULL ? builder->secret->scope : "";
    if (strlen(before) + text.len >= MAX_SCOPE_BYTES)
        return km_fail(err, KM_E_POLICY, "'scope' is over the limit of %d bytes", MAX_SCOPE_BYTES);
    builder->secret->scope = km_arena_format(builder->arena, "%s%s%.*s", before, before[0] != '\0' ? " " : "",
                                             KM_SLICE_ARGS(text));
    return require_oauth2(builder, err);
}

KM_RESULT km_read_client_auth(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(require_oauth2(builder, err));
    return km_parse_choice(builder, text, "basic", "body", &builder->secret->sends_client_in_body, err);
}

KM_RESULT km_read_refresh_token(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(require_oauth2(builder, err));
    return km_parse_source(builder, text, &builder->secret->refresh_token, err);
}

KM_RESULT km_add_login_pointer(km_builder *builder, km_slice text, km_error *err) {
    km_secret_spec *secret = builder->secret;
    if (secret->type != KM_SECRET_LOGIN || secret->from.kind != KM_SOURCE_JSON)
        return km_fail(err, KM_E_POLICY, "'also' needs 'type: login' and 'from: json:PATH#/pointer'");
    return km_add_source_pointer(builder, &secret->from, text, err);
}

KM_RESULT km_check_token_keys(const km_secret_spec *secret, km_error *err) {
    if (secret->type == KM_SECRET_OAUTH2 && (secret->token_url == NULL || secret->client_id == NULL))
        return km_fail(err, KM_E_POLICY, "an oauth2 secret needs the keys 'token_url' and 'client_id'");
    if (secret->type == KM_SECRET_LOGIN && secret->from.kind != KM_SOURCE_JSON)
        return km_fail(err, KM_E_POLICY,
                       "a login needs 'from: json:PATH#/pointer', the place of its access token in the "
                       "program's own file");
    return KM_OK;
}

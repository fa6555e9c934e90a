/* An entry of `secrets`. */
#include "rules/amount.h"
#include "rules/parse/fields.h"
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

enum { MIN_REFRESH_MS = 1000, MAX_TIMEOUT_MS = 60 * 60 * 1000, MAX_PLACES = 32 };

KM_RESULT km_add_secret_host(km_builder *builder, km_slice text, km_error *err) {
    km_host_pattern host;
    KM_TRY(km_parse_host_pattern(builder->arena, text, &host, err));
    if (host.name.len == 0)
        return km_fail(err, KM_E_POLICY,
                       "a key can't go to every host (\"*\"); name the hosts that it is for");
    KM_TRY(km_refuse_metadata(host.name, err));
    KM_TRY(km_refuse_public_suffix(&host, "name the hosts that the key is for", err));
    KM_APPEND(builder->arena, builder->secret->hosts, builder->secret->host_count, host);
    return KM_OK;
}

static KM_RESULT read_optional(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->secret->is_optional, err);
}

static KM_RESULT read_plaintext(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->secret->allows_plaintext, err);
}

static KM_RESULT read_type(km_builder *builder, km_slice text, km_error *err) {
    static const char *const names[] = {
        [KM_SECRET_AWS] = "aws", [KM_SECRET_OAUTH2] = "oauth2", [KM_SECRET_LOGIN] = "login"};
    for (km_secret_type type = KM_SECRET_AWS; type < KM_COUNT(names); type++)
        if (km_slice_eq_nocase(text, km_slice_of(names[type]))) {
            builder->secret->type = type;
            return KM_OK;
        }
    return km_fail(err, KM_E_POLICY, "'type' is aws, oauth2 or login; leave it out for an ordinary key%s",
                   km_hint_among(text, names + KM_SECRET_AWS, KM_COUNT(names) - KM_SECRET_AWS).text);
}

static KM_RESULT read_from(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_source(builder, text, &builder->secret->from, err);
}

static KM_RESULT read_timeout(km_builder *builder, km_slice text, km_error *err) {
    uint64_t *ms = &builder->secret->timeout_ms;
    KM_TRY(km_amount_parse(KM_AMOUNT_TIME, builder->key, text, ms, err));
    return *ms > 0 && *ms <= MAX_TIMEOUT_MS
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "'timeout' is above 0 and at most 1h");
}

static KM_RESULT read_refresh(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(km_amount_parse(KM_AMOUNT_TIME, builder->key, text, &builder->secret->refresh_ms, err));
    return builder->secret->refresh_ms >= MIN_REFRESH_MS
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "'refresh' is at least 1s");
}

static KM_RESULT refuse_for_aws(const km_builder *builder, km_error *err) {
    if (builder->secret->type != KM_SECRET_AWS)
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "an aws secret can't have '%s': its fakes are in the usual AWS_ variables, and only sign",
                   builder->key);
}

static void add_variable(km_builder *builder, const char *name) {
    km_arena_add_string(builder->arena, &builder->secret->variables, name);
    if (km_index_get(&builder->secrets_by_variable, km_slice_of(name)) == NULL)
        km_index_put(&builder->secrets_by_variable, &builder->scratch, km_slice_of(name), builder->secret);
}

static KM_RESULT read_as(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(refuse_for_aws(builder, err));
    KM_TRY(km_check_variable_name(text, err));
    add_variable(builder, km_arena_text(builder->arena, text));
    return KM_OK;
}

static KM_RESULT add_place(km_builder *builder, km_strings *places, const char *name, km_error *err) {
    KM_TRY(refuse_for_aws(builder, err));
    if (places->count == MAX_PLACES)
        return km_fail(err, KM_E_POLICY, "'%s' has at most %d names", builder->key, MAX_PLACES);
    if (!km_strings_has(places, name))
        km_arena_add_string(builder->arena, places, name);
    return KM_OK;
}

static KM_RESULT add_header(km_builder *builder, km_slice text, km_error *err) {
    /* keymoat writes these itself, or ends them at its own hop. */
    static const char *const reserved[] = {
        "host",    "content-length", "transfer-encoding",   "connection",      "keep-alive", "te",
        "upgrade", "expect",         "proxy-authorization", "proxy-connection"};
    if (!km_is_word(text, KM_SLICE("!#$%&'*+-.^_`|~")))
        return km_fail(err, KM_E_POLICY, "'headers' takes names such as x-token, with no colon or value");
    char *name = km_arena_text(builder->arena, text);
    for (char *c = name; *c != '\0'; c++)
        *c = km_ascii_lower(*c);
    for (size_t i = 0; i < KM_COUNT(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return km_fail(err, KM_E_POLICY, "the header %s can't carry a key", name);
    return add_place(builder, &builder->secret->headers, name, err);
}

static KM_RESULT add_parameter(km_builder *builder, km_slice text, km_error *err) {
    if (!km_is_word(text, KM_SLICE("-._~$[]:")))
        return km_fail(err, KM_E_POLICY, "'query' takes names such as api_key, with no ?, = or value");
    return add_place(builder, &builder->secret->query, km_arena_text(builder->arena, text), err);
}

static KM_RESULT read_foreign(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_choice(builder, text, "deny", "allow", &builder->secret->allows_foreign, err);
}

static KM_RESULT read_scrub(km_builder *builder, km_slice text, km_error *err) {
    bool scrubs = true;
    KM_TRY(km_parse_flag(builder, text, &scrubs, err));
    builder->secret->skips_scrubbing = !scrubs;
    return KM_OK;
}

static KM_RESULT read_git(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(km_parse_flag(builder, text, &builder->secret->is_for_git, err));
    return builder->secret->is_for_git ? refuse_for_aws(builder, err) : KM_OK;
}

static const km_field fields[] = {
    {"hosts", .text = km_add_secret_host, .flags = KM_REQUIRED | KM_LIST | KM_NOT_EMPTY},
    {"type", .text = read_type},
    {"from", .text = read_from},
    {"timeout", .text = read_timeout},
    {"refresh", .text = read_refresh},
    {"optional", .text = read_optional},
    {"as", .text = read_as},
    {"headers", .text = add_header, .flags = KM_LIST},
    {"query", .text = add_parameter, .flags = KM_LIST},
    {"plaintext", .text = read_plaintext},
    {"foreign", .text = read_foreign},
    {"scrub", .text = read_scrub},
    {"git", .text = read_git},
    {"token_url", .text = km_read_token_url},
    {"client_id", .text = km_read_client_id},
    {"client_auth", .text = km_read_client_auth},
    {"scope", .text = km_add_token_scope, .flags = KM_LIST},
    {"refresh_token", .text = km_read_refresh_token},
    {"also", .text = km_add_login_pointer, .flags = KM_LIST},
};

KM_RESULT km_begin_secret(km_builder *builder, km_slice name, km_error *err) {
    KM_TRY(km_check_variable_name(name, err));
    km_secret_spec *secret = &builder->secrets[builder->policy->secret_count++];
    secret->name = km_arena_text(builder->arena, name);
    secret->timeout_ms = KM_SOURCE_DEFAULT_TIMEOUT_MS;
    km_index_put(&builder->secrets_by_name, &builder->scratch, km_slice_of(secret->name), secret);
    km_index_put(&builder->secrets_by_variable, &builder->scratch, km_slice_of(secret->name), secret);
    builder->secret = secret;
    return KM_OK;
}

km_secret_spec *km_begin_login(km_builder *builder, const char *name) {
    builder->secret = KM_ARENA_NEW(builder->arena, km_secret_spec);
    builder->secret->name = name;
    builder->secret->timeout_ms = KM_SOURCE_DEFAULT_TIMEOUT_MS;
    return builder->secret;
}

void km_end_secret(km_builder *builder) {
    static const char *const of_aws[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"};
    km_secret_spec *secret = builder->secret;
    if (secret->from.kind == KM_SOURCE_NONE && secret->refresh_token.kind == KM_SOURCE_NONE)
        km_set_default_source(builder);
    km_add_implied_pointers(builder, &secret->from);
    km_add_implied_pointers(builder, &secret->refresh_token);
    for (size_t i = 0; secret->type == KM_SECRET_AWS && i < KM_COUNT(of_aws); i++)
        add_variable(builder, of_aws[i]);
    if (secret->variables.count == 0)
        add_variable(builder, secret->name);
}

KM_RESULT km_read_secret(km_builder *builder, const km_node *node, km_error *err) {
    const km_node *earlier = km_index_get(&builder->secret_nodes, node->key->text);
    if (earlier != NULL)
        return km_refuse_repeat("secret", earlier, err);
    km_index_put(&builder->secret_nodes, &builder->scratch, node->key->text, node);
    KM_TRY(km_begin_secret(builder, node->key->text, err));
    KM_TRY(km_read_fields(builder, node, "a secret", fields, KM_COUNT(fields), err));
    km_end_secret(builder);
    return km_check_token_keys(builder->secret, err);
}

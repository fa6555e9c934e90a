/* An entry of `secrets`. */
#include "rules/parse/fields.h"
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

static KM_RESULT read_variable_source(km_builder *builder, km_slice name, km_error *err) {
    KM_TRY(km_check_variable_name(name, err));
    km_secret_spec *secret = builder->secret;
    secret->from = km_arena_text(builder->arena, name);
    km_index_put(&builder->secrets_by_variable, &builder->scratch, km_slice_of(secret->from), secret);
    return KM_OK;
}

KM_RESULT km_read_source(km_builder *builder, km_slice text, km_error *err) {
    static const char *const not_built[] = {"dotenv", "json", "exec"};
    km_slice kind = km_slice_cut(&text, ':');
    if (km_slice_eq(kind, KM_SLICE("env")))
        return read_variable_source(builder, km_slice_trim(text), err);
    if (km_slice_eq(kind, KM_SLICE("file"))) {
        builder->secret->source = KM_SOURCE_FILE;
        return km_parse_file_path(builder, km_slice_trim(text), &builder->secret->from, err);
    }
    for (size_t i = 0; i < KM_COUNT(not_built); i++)
        if (km_slice_eq(kind, km_slice_of(not_built[i])))
            return km_fail_not_built(err, "%s: sources; use env:NAME or file:PATH", not_built[i]);
    return km_fail(err, KM_E_POLICY, "'%s' is env:NAME or file:PATH; the key itself never goes in a policy",
                   builder->key);
}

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

static const km_field fields[] = {
    {"hosts", .text = km_add_secret_host, .flags = KM_REQUIRED | KM_LIST | KM_NOT_EMPTY},
    {"from", .text = km_read_source},
    {"optional", .text = read_optional},
    {"plaintext", .text = read_plaintext},
    {.key = "as"},
    {.key = "refresh"},
    {.key = "headers"},
    {.key = "query"},
    {.key = "foreign"},
    {.key = "scrub"},
    {.key = "git"},
    {.key = "type"},
    {.key = "token_url"},
    {.key = "client_id"},
};

KM_RESULT km_begin_secret(km_builder *builder, km_slice name, km_error *err) {
    KM_TRY(km_check_variable_name(name, err));
    km_secret_spec *secret = &builder->secrets[builder->policy->secret_count++];
    secret->name = secret->from = km_arena_text(builder->arena, name);
    secret->source = KM_SOURCE_ENV;
    km_index_put(&builder->secrets_by_name, &builder->scratch, km_slice_of(secret->name), secret);
    km_index_put(&builder->secrets_by_variable, &builder->scratch, km_slice_of(secret->name), secret);
    builder->secret = secret;
    return KM_OK;
}

KM_RESULT km_read_secret(km_builder *builder, const km_node *node, km_error *err) {
    KM_TRY(km_begin_secret(builder, node->key->text, err));
    return km_read_fields(builder, node, "a secret", fields, KM_COUNT(fields), err);
}

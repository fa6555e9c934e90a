/* Who may use and operate a server, and where it tells them: `users`, `admins`, `revoked` and `notify`. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

enum { ACCOUNT_NAME_MAX = 255, TOKEN_ID_LEN = 16 };

static KM_RESULT add_account(km_builder *builder, km_strings *list, km_slice text, km_error *err) {
    uint64_t id = 0;
    const char *kept = km_arena_text(builder->arena, text);
    bool is_number = strspn(kept, "0123456789") == text.len;
    /* A leading zero means octal to some readers of YAML, and the highest id means none to the kernel. */
    bool is_valid = is_number
                        ? km_slice_number(text, UINT32_MAX - 1, &id) && (kept[0] != '0' || text.len == 1)
                        : text.len <= ACCOUNT_NAME_MAX && km_is_word(text, KM_SLICE("_.-@$")) &&
                              strchr("-@$", kept[0]) == NULL;
    if (!is_valid)
        return km_fail(err, KM_E_POLICY,
                       "'%s' lists accounts by name or by numeric id, as in [ci, 1001], with no groups or "
                       "patterns; '%.*s' is neither",
                       builder->key, KM_QUOTED(text));
    km_arena_add_string(builder->arena, list, kept);
    return KM_OK;
}

KM_RESULT km_add_user(km_builder *builder, km_slice text, km_error *err) {
    if (builder->draft->parent != NULL)
        return km_fail(err, KM_E_POLICY, "a tool can't have 'users'; those of its task may use it");
    if (builder->layer.base != NULL) /* a task is open only to those whom it names itself */
        return KM_OK;
    if (builder->definition->is_template)
        return km_fail(err, KM_E_POLICY,
                       "'users' is never inherited, so a template can't have it; put it on each task");
    return add_account(builder, &builder->draft->task->users, text, err);
}

KM_RESULT km_add_admin(km_builder *builder, km_slice text, km_error *err) {
    return add_account(builder, &builder->policy->admins, text, err);
}

/* The error doesn't quote the text, which may be a whole token. */
KM_RESULT km_add_revoked(km_builder *builder, km_slice text, km_error *err) {
    char *id = km_arena_text(builder->arena, text);
    for (char *c = id; *c != '\0'; c++)
        *c = km_ascii_lower(*c);
    if (text.len != TOKEN_ID_LEN || strspn(id, "0123456789abcdef") != TOKEN_ID_LEN)
        return km_fail(
            err, KM_E_POLICY,
            "'revoked' lists the ids of tokens, each %d hex digits; quote one that a program might "
            "rewrite as a number",
            TOKEN_ID_LEN);
    km_arena_add_string(builder->arena, &builder->policy->revoked, id);
    return KM_OK;
}

static KM_RESULT read_url(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_url(builder, text, &builder->policy->notify, err);
}

static KM_RESULT read_plaintext(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->notifies_in_plaintext, err);
}

/* Then no answer from DNS can send it elsewhere. */
static bool has_fixed_address(const km_policy *policy, const km_host *host) {
    return host->is_literal || strcmp(host->text, "localhost") == 0 || km_policy_pinned(policy, host) != NULL;
}

KM_RESULT km_read_notify(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {{"url", .text = read_url, .flags = KM_REQUIRED},
                                      {"plaintext", .text = read_plaintext}};
    KM_TRY(node->kind == KM_NODE_MAP
               ? km_read_fields(builder, node, "'notify'", fields, KM_COUNT(fields), err)
               : km_read_field(builder, node, &(km_field){"notify", .text = read_url}, err));
    const km_token_url *url = builder->policy->notify;
    if (url->is_tls || builder->notifies_in_plaintext || has_fixed_address(builder->policy, &url->host))
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "'notify' must be https, unless it goes to an address, localhost or a name in "
                   "'upstream.hosts', or is written {url: URL, plaintext: true}");
}

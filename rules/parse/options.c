/* The options that add to a task. */
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

static KM_RESULT add_allowed_host(km_builder *builder, km_slice text, km_error *err) {
    return km_add_option_rule(builder, "--allow", text, false, err);
}

/* The policy says where its keys may go; an option can't send one further. */
static KM_RESULT check_policy_has_host(km_builder *builder, const km_secret_spec *secret, km_slice text,
                                       km_error *err) {
    km_host_pattern host;
    KM_TRY(km_parse_host_pattern(&builder->scratch, text, &host, err));
    if (km_secret_covers(secret, &host))
        return KM_OK;
    return km_fail(err, KM_E_USAGE, "the policy defines %s, and %.*s is not among its hosts; add it there",
                   secret->name, KM_QUOTED(text));
}

static KM_RESULT add_host_to_option_secret(km_builder *builder, km_slice name, km_slice host, km_error *err) {
    const km_secret_spec *owner = km_index_get(&builder->secrets_by_variable, name);
    builder->secret = km_index_get(&builder->secrets_by_name, name);
    if (owner != NULL && km_secret_is_for_proxy(builder->policy, owner))
        return km_fail(err, KM_E_USAGE, "%.*s holds %s, which goes only to the proxy", KM_SLICE_ARGS(name),
                       owner->name);
    if (builder->secret == NULL && owner != NULL)
        return km_fail(err, KM_E_USAGE, "%.*s holds the key of the policy's secret %s; name that instead",
                       KM_SLICE_ARGS(name), owner->name);
    if (builder->secret == NULL) {
        KM_TRY(km_begin_secret(builder, name, err));
        km_end_secret(builder);
    }
    builder->secret->is_optional = false; /* a preset's may be */
    return km_add_secret_host(builder, host, err);
}

static KM_RESULT add_secret(km_builder *builder, km_slice text, km_error *err) {
    km_slice host = text;
    km_slice name = km_slice_cut(&host, '@');
    if (host.len == 0)
        return km_fail(err, KM_E_USAGE, "expected NAME@HOST, as in GITHUB_TOKEN@api.github.com");
    KM_TRY(km_check_variable_name(name, err));
    const km_secret_spec *known = km_index_get(&builder->secrets_by_name, name);
    if (known != NULL && known < builder->secrets + builder->file_secret_count)
        KM_TRY(check_policy_has_host(builder, known, host, err));
    else
        KM_TRY(add_host_to_option_secret(builder, name, host, err));
    KM_TRY(km_give_secret(builder, km_index_get(&builder->secrets_by_name, name), err));
    return km_add_option_rule(builder, "--secret", host, true, err);
}

/* Presets and secrets come before --env, which must not name one, and --read has the last word over --write.
 */
static const struct {
    const char *name;
    size_t offset;
    km_text_reader *add;
} kinds[] = {
    {"--use", offsetof(km_policy_options, use), km_use_preset},
    {"--secret", offsetof(km_policy_options, secrets), add_secret},
    {"--allow", offsetof(km_policy_options, allow), add_allowed_host},
    {"--private", offsetof(km_policy_options, private_ranges), km_add_private_range},
    {"--env", offsetof(km_policy_options, env), km_add_passed_variable},
    {"--cap", offsetof(km_policy_options, caps), km_set_cap},
    {"--write", offsetof(km_policy_options, write), km_make_writable},
    {"--read", offsetof(km_policy_options, read), km_make_readable},
    {"--home", offsetof(km_policy_options, home), km_set_home},
};

/* They are borrowed. */
static km_strings values_of(const km_policy_options *options, size_t kind) {
    if (kinds[kind].offset == offsetof(km_policy_options, home))
        return (km_strings){(char **)&options->home, options->home != NULL};
    return *(const km_strings *)(const void *)((const char *)options + kinds[kind].offset);
}

static km_slice task_of(const km_policy_options *options) {
    return km_slice_of(options->task != NULL ? options->task : KM_DEFAULT_TASK);
}

void km_options_serialise(const km_policy_options *options, km_buffer *out) {
    const char *tool = options->tool;
    for (size_t kind = 0; kind < KM_COUNT(kinds); kind++)
        for (size_t i = 0; i < values_of(options, kind).count; i++)
            km_buffer_format(out, "%c%.*s%s%s%c%s%c%s", '\0', KM_SLICE_ARGS(task_of(options)),
                             tool != NULL ? " " : "", tool != NULL ? tool : "", '\0', kinds[kind].name, '\0',
                             values_of(options, kind).items[i]);
    if (options->learns)
        km_buffer_format(out, "%c--learn", '\0');
}

bool km_policy_options_add(const km_policy_options *options) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    km_options_serialise(options, &bytes);
    return km_buffer_len(&bytes) > 0;
}

/* NULL for an unknown task, or an unknown or missing tool, which is refused when it is looked up. */
static km_task_draft *chosen_draft(km_builder *builder) {
    km_slice task = task_of(builder->options);
    if (km_index_get(&builder->drafts, task) == NULL &&
        km_index_get(&builder->definitions_by_name, task) == NULL &&
        km_slice_eq(task, KM_SLICE(KM_DEFAULT_TASK)))
        km_begin_task(builder, task);
    km_task_draft *draft = km_index_get(&builder->drafts, task);
    const char *tool = builder->options->tool;
    if (draft == NULL || (tool == NULL && draft->task->has_tools))
        return NULL;
    return tool != NULL ? km_index_get(&draft->tools, km_slice_of(tool)) : draft;
}

static KM_RESULT apply(km_builder *builder, size_t kind, const char *value, km_error *err) {
    builder->draft = chosen_draft(builder);
    if (builder->draft == NULL)
        return KM_OK;
    if (km_failed(kinds[kind].add(builder, km_slice_of(value), err)) ||
        km_failed(km_settle_scope(builder, err)))
        return km_fail(err, KM_E_USAGE, "%s: %s", kinds[kind].name, err->reason);
    return KM_OK;
}

/* It takes the place of `otherwise`. */
static void start_learning(km_builder *builder) {
    const km_task_draft *draft = chosen_draft(builder);
    if (draft == NULL)
        return;
    draft->task->is_learning = true;
    draft->task->escalates_otherwise = false;
}

KM_RESULT km_apply_options(km_builder *builder, km_error *err) {
    if (builder->options->learns)
        start_learning(builder);
    builder->file_secret_count = builder->policy->secret_count;
    for (size_t kind = 0; kind < KM_COUNT(kinds); kind++)
        for (size_t i = 0; i < values_of(builder->options, kind).count; i++)
            KM_TRY(apply(builder, kind, values_of(builder->options, kind).items[i], err));
    return KM_OK;
}

/* A source: env:NAME, file:PATH, dotenv:PATH#NAME, json:PATH#/pointer or exec:COMMAND. */
#include "rules/parse/values.h"

#define KINDS "env:NAME, file:PATH, dotenv:PATH, json:PATH#/pointer or exec:COMMAND"

/* A file that is shown for one token must not show the others of the same login. */
static const char *const token_names[] = {"accessToken",   "access_token", "refreshToken",
                                          "refresh_token", "idToken",      "id_token"};
static const char *const expiry_names[] = {"expiresAt", "expires_at", "expiry_date"};

enum { MAX_NAMED_POINTERS = KM_SOURCE_MAX_ITEMS - KM_COUNT(token_names) - KM_COUNT(expiry_names) };

static bool is_aws(const km_builder *builder) {
    return builder->secret->type == KM_SECRET_AWS;
}

static void add_key_item(km_builder *builder, km_source *source, const char *item) {
    km_arena_add_string(builder->arena, &source->items, item);
    source->required_count = 1;
    source->key_count = source->named_count = source->items.count;
    if (source->kind == KM_SOURCE_ENV)
        km_index_put(&builder->secrets_by_variable, &builder->scratch, km_slice_of(item), builder->secret);
}

/* As variables, or as the members of a credential_process's answer, which lies at `pointer`. */
static void add_aws_items(km_builder *builder, km_source *source, km_slice pointer) {
    static const char *const items[][2] = {
        [KM_AWS_KEY_ID] = {"AWS_ACCESS_KEY_ID", "AccessKeyId"},
        [KM_AWS_SECRET_KEY] = {"AWS_SECRET_ACCESS_KEY", "SecretAccessKey"},
        [KM_AWS_SESSION_TOKEN] = {"AWS_SESSION_TOKEN", "SessionToken"},
        [KM_AWS_EXPIRATION] = {"AWS_CREDENTIAL_EXPIRATION", "Expiration"},
    };
    bool has_variables = source->kind == KM_SOURCE_ENV || source->kind == KM_SOURCE_DOTENV;
    for (size_t i = 0; i < KM_COUNT(items); i++)
        add_key_item(builder, source,
                     has_variables
                         ? items[i][0]
                         : km_arena_format(builder->arena, "%.*s/%s", KM_SLICE_ARGS(pointer), items[i][1]));
    source->required_count = KM_AWS_SESSION_TOKEN;
    source->key_count = KM_AWS_EXPIRATION;
}

void km_set_default_source(km_builder *builder) {
    km_source *source = &builder->secret->from;
    source->kind = KM_SOURCE_ENV;
    if (is_aws(builder))
        add_aws_items(builder, source, (km_slice){0});
    else
        add_key_item(builder, source, builder->secret->name);
}

static KM_RESULT add_variable(km_builder *builder, km_source *source, km_slice name, km_error *err) {
    if (is_aws(builder))
        return km_fail(err, KM_E_POLICY,
                       "an aws secret has three keys, so its source can't name one variable; without 'from' "
                       "it reads the usual AWS_ variables");
    KM_TRY(km_check_variable_name(name, err));
    add_key_item(builder, source, km_arena_text(builder->arena, name));
    return KM_OK;
}

static KM_RESULT check_pointer(km_slice pointer, km_error *err) {
    if (!km_slice_starts(pointer, KM_SLICE("/")))
        return km_fail(err, KM_E_POLICY,
                       "expected a JSON pointer, which starts with /, as in json:auth.json#/tokens/access");
    for (size_t i = 0; i < pointer.len; i++)
        if (pointer.ptr[i] == '~' &&
            (i + 1 == pointer.len || !km_slice_has(KM_SLICE("01"), pointer.ptr[i + 1])))
            return km_fail(err, KM_E_POLICY, "in a JSON pointer, write a name's ~ as ~0 and its / as ~1");
    return KM_OK;
}

KM_RESULT km_add_source_pointer(km_builder *builder, km_source *source, km_slice pointer, km_error *err) {
    KM_TRY(check_pointer(pointer, err));
    const char *item = km_arena_text(builder->arena, pointer);
    if (km_strings_has(&source->items, item))
        return km_fail(err, KM_E_POLICY, "the secret already has the pointer %.*s", KM_QUOTED(pointer));
    if (source->items.count == MAX_NAMED_POINTERS)
        return km_fail(err, KM_E_POLICY, "a secret has at most %d pointers", MAX_NAMED_POINTERS);
    add_key_item(builder, source, item);
    return KM_OK;
}

static void add_beside(km_builder *builder, km_source *source, const char *const *names, size_t count) {
    const char *first = source->items.items[0];
    for (size_t i = 0; i < count; i++) {
        char *item =
            km_arena_format(builder->arena, "%.*s/%s", (int)(strrchr(first, '/') - first), first, names[i]);
        if (!km_strings_has(&source->items, item))
            km_arena_add_string(builder->arena, &source->items, item);
    }
}

void km_add_implied_pointers(km_builder *builder, km_source *source) {
    if (source->kind != KM_SOURCE_JSON || is_aws(builder))
        return;
    add_beside(builder, source, token_names, KM_COUNT(token_names));
    source->key_count = source->items.count;
    if (builder->secret->type == KM_SECRET_LOGIN)
        add_beside(builder, source, expiry_names, KM_COUNT(expiry_names));
}

static KM_RESULT read_env(km_builder *builder, km_slice text, km_source *source, km_error *err) {
    return add_variable(builder, source, text, err);
}

static KM_RESULT read_file(km_builder *builder, km_slice text, km_source *source, km_error *err) {
    if (is_aws(builder))
        add_aws_items(builder, source, (km_slice){0});
    return km_parse_file_path(builder, text, &source->path, err);
}

static KM_RESULT read_dotenv(km_builder *builder, km_slice text, km_source *source, km_error *err) {
    bool names_variable = km_slice_has(text, '#');
    KM_TRY(km_parse_file_path(builder, km_slice_cut(&text, '#'), &source->path, err));
    if (names_variable)
        return add_variable(builder, source, text, err);
    if (source != &builder->secret->from || km_secret_is_for_proxy(builder->policy, builder->secret))
        return km_fail(err, KM_E_POLICY, "'%s' must name its variable, as in dotenv:PATH#NAME", builder->key);
    if (is_aws(builder))
        add_aws_items(builder, source, (km_slice){0});
    else
        add_key_item(builder, source, builder->secret->name);
    return KM_OK;
}

static KM_RESULT read_json(km_builder *builder, km_slice text, km_source *source, km_error *err) {
    KM_TRY(km_parse_file_path(builder, km_slice_cut(&text, '#'), &source->path, err));
    if (!is_aws(builder))
        return km_add_source_pointer(builder, source, text, err);
    if (text.len > 0)
        KM_TRY(check_pointer(text, err));
    add_aws_items(builder, source, text);
    return KM_OK;
}

static KM_RESULT read_exec(km_builder *builder, km_slice text, km_source *source, km_error *err) {
    if (is_aws(builder))
        add_aws_items(builder, source, (km_slice){0});
    return km_parse_command_line(builder, text, &source->words, err);
}

KM_RESULT km_parse_source(km_builder *builder, km_slice text, km_source *out, km_error *err) {
    static const struct {
        const char *name;
        km_source_kind kind;
        km_status (*read)(km_builder *, km_slice, km_source *, km_error *);
    } kinds[] = {
        {"env", KM_SOURCE_ENV, read_env},          {"file", KM_SOURCE_FILE, read_file},
        {"dotenv", KM_SOURCE_DOTENV, read_dotenv}, {"json", KM_SOURCE_JSON, read_json},
        {"exec", KM_SOURCE_EXEC, read_exec},
    };
    km_slice name = km_slice_cut(&text, ':');
    km_guess guess = {.typed = name};
    for (size_t i = 0; i < KM_COUNT(kinds); i++) {
        if (km_slice_eq(name, km_slice_of(kinds[i].name))) {
            *out = (km_source){.kind = kinds[i].kind};
            return kinds[i].read(builder, km_slice_trim(text), out, err);
        }
        km_guess_offer(&guess, km_slice_of(kinds[i].name));
    }
    return km_fail(err, KM_E_POLICY, "'%s' is " KINDS "; the key itself never goes in a policy%s",
                   builder->key, km_guess_hint(&guess).text);
}

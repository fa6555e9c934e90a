/* The policy's top level, and the steps from text to snapshot. */
#include <openssl/evp.h>

#include "base/memory.h"
#include "base/text.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"
#include "rules/warn/warn.h"

/* 198.18.0.0/15 is set aside for benchmarks, so no real host is in it. */
#define DEFAULT_MADE_UP_RANGE ((km_range){km_address_from_v4(0xc6120000), 96 + 15})

static KM_RESULT read_version(km_builder *builder, km_slice text, km_error *err) {
    if (km_slice_eq(text, KM_SLICE("1")))
        return KM_OK;
    return km_fail(err, KM_E_POLICY, "this keymoat reads only '%s: 1', not '%.*s'", builder->key,
                   KM_QUOTED(text));
}

static KM_RESULT read_ca(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_file_path(builder, text, &builder->policy->ca_folder, err);
}

/* For a key that has a step of its own. */
static KM_RESULT skip(km_builder *builder, const km_node *node, km_error *err) {
    (void)builder, (void)node, (void)err;
    return KM_OK;
}

enum { INCLUDED_FIELD_COUNT = 4 };

/* An included file may have only the first of these. */
static const km_field fields[] = {
    {"version", .node = skip},
    {"secrets", .node = km_read_secret, .flags = KM_NAMED},
    {"tasks", .node = km_define_task, .flags = KM_NAMED},
    {"tests", .node = skip},
    {"upstream", .node = km_read_upstream},
    {"dns", .node = km_read_dns},
    {"ca", .text = read_ca},
    {"judge", .node = km_read_judge},
    {"notify", .node = km_read_notify},
    {"admins", .text = km_add_admin, .flags = KM_LIST | KM_NOT_EMPTY},
    {"revoked", .text = km_add_revoked, .flags = KM_LIST},
    {"include", .node = skip},
    {"audit", .node = km_read_audit},
};

static size_t count_under(const km_builder *builder, const char *key) {
    size_t count = 0;
    for (const km_part *part = builder->parts; part != NULL; part = part->next) {
        const km_node *value = km_node_get(part->root, key);
        count += value != NULL ? value->count : 0;
    }
    return count;
}

/* Leaves room for what options and presets may add. With no task there is the default one, which allows
 * nothing. */
static void allocate_tables(km_builder *builder) {
    size_t secret_count =
        count_under(builder, "secrets") + builder->options->secrets.count + KM_PRESET_SECRET_COUNT;
    size_t task_count = count_under(builder, "tasks");
    builder->policy->secrets = builder->secrets =
        km_arena_alloc(builder->arena, secret_count, sizeof(km_secret_spec));
    builder->policy->tasks = builder->tasks = km_arena_alloc(builder->arena, task_count + 1, sizeof(km_task));
    builder->definitions = km_arena_alloc(&builder->scratch, task_count, sizeof(km_definition));
    if (task_count == 0)
        km_begin_task(builder, KM_SLICE(KM_DEFAULT_TASK));
}

/* First, because another version's keys would only be called unknown. */
static KM_RESULT check_version(km_builder *builder, const km_node *root, km_error *err) {
    return km_read_key(builder, root, &(km_field){"version", .text = read_version}, err);
}

static KM_RESULT read_included(km_builder *builder, const km_node *root, km_error *err) {
    KM_TRY(check_version(builder, root, err));
    for (size_t i = INCLUDED_FIELD_COUNT; i < KM_COUNT(fields); i++) {
        const km_node *value = km_node_get(root, fields[i].key);
        if (value == NULL)
            continue;
        builder->at = value->key->position;
        return km_fail(err, KM_E_POLICY,
                       "only the main policy may have '%s'; an included file has secrets, tasks and tests",
                       fields[i].key);
    }
    builder->at = root->position;
    return km_read_fields(builder, root, "an included file", fields, INCLUDED_FIELD_COUNT, err);
}

static KM_RESULT read_main(km_builder *builder, const km_node *root, km_error *err) {
    if (root->kind == KM_NODE_EMPTY)
        return km_fail(err, KM_E_POLICY, "the policy is empty; it needs at least 'version: 1'");
    KM_TRY(check_version(builder, root, err));
    KM_TRY(km_read_key(builder, root, &(km_field){"include", .text = km_include, .flags = KM_LIST}, err));
    allocate_tables(builder);
    builder->at = root->position;
    KM_TRY(km_read_fields(builder, root, "the policy", fields, KM_COUNT(fields), err));
    if (km_node_get(root, "version") == NULL)
        return km_fail(err, KM_E_POLICY, "the policy needs the key 'version'");
    return KM_OK;
}

static KM_RESULT read_files(km_builder *builder, km_error *err) {
    static const km_field tests = {"tests", .node = km_read_test, .flags = KM_LIST};
    km_policy_file file = *builder->file;
    file.path = builder->policy->path = km_arena_text(builder->arena, km_slice_of(file.path));
    KM_TRY(km_add_part(builder, &file, err));
    KM_TRY(read_main(builder, builder->parts->root, err));
    for (const km_part *part = builder->parts->next; part != NULL; part = part->next)
        KM_TRY(read_included(builder, part->root, err));
    KM_TRY(km_read_tasks(builder, err));
    for (const km_part *part = builder->parts; part != NULL; part = part->next)
        KM_TRY(km_read_key(builder, part->root, &tests, err));
    return KM_OK;
}

/* A copy of the whole folder in another place has the same hash. */
static void serialise_files(const km_builder *builder, km_buffer *out) {
    for (const km_part *part = builder->parts; part != NULL; part = part->next) {
        km_slice path = km_path_from_policy(builder, part->file.path);
        if (part != builder->parts)
            km_buffer_format(out, "%c%c%.*s%c%zu%c", '\0', '\0', KM_SLICE_ARGS(path), '\0',
                             part->file.text.len, '\0');
        km_buffer_add(out, part->file.text);
    }
}

static KM_RESULT set_hash(km_builder *builder, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    serialise_files(builder, &bytes);
    km_options_serialise(builder->options, &bytes);
    km_presets_serialise(builder, &bytes);
    unsigned char digest[sizeof builder->policy->hash / 2];
    if (!EVP_Digest(km_buffer_text(&bytes), km_buffer_len(&bytes), digest, NULL, EVP_sha256(), NULL))
        return km_fail(err, KM_E_SYSTEM, "cannot hash the policy: OpenSSL's configuration offers no SHA-256");
    km_buffer_clear(&bytes);
    km_text_add_hex(&bytes, (km_slice){(const char *)digest, sizeof digest});
    memcpy(builder->policy->hash, km_buffer_text(&bytes), sizeof builder->policy->hash);
    return KM_OK;
}

static KM_RESULT build(km_builder *builder, km_error *err) {
    builder->policy->made_up_range = DEFAULT_MADE_UP_RANGE;
    builder->policy->audit.keep_bytes = KM_DEFAULT_KEEP_BYTES;
    if (builder->file == NULL) {
        allocate_tables(builder);
    } else if (km_failed(read_files(builder, err))) {
        return km_fail(err, KM_E_POLICY, "%s:%u:%u: %s", builder->at.file->name, builder->at.line,
                       builder->at.column, err->reason);
    }
    KM_TRY(km_apply_options(builder, err));
    if (builder->options->warnings != NULL)
        km_find_warnings(builder, builder->options->warnings);
    return set_hash(builder, err);
}

KM_RESULT km_policy_parse(const km_policy_file *file, const km_policy_options *options, const km_policy **out,
                          km_error *err) {
    static const km_policy_options no_options;
    km_snapshot *snapshot = KM_NEW(km_snapshot);
    atomic_init(&snapshot->references, 1);
    km_builder builder = {.snapshot = snapshot,
                          .policy = &snapshot->policy,
                          .arena = &snapshot->arena,
                          .file = file,
                          .options = options != NULL ? options : &no_options};
    km_status status = build(&builder, err);
    km_arena_drop(&builder.scratch);
    *out = &snapshot->policy;
    if (km_failed(status))
        km_policy_drop(out);
    return status;
}

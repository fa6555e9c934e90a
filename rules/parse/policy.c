/* The policy's top level, and the steps from text to snapshot. */
#include <openssl/evp.h>

#include "base/memory.h"
#include "base/text.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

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

static const km_field fields[] = {
    {"version", .text = read_version, .flags = KM_REQUIRED},
    {"secrets", .node = km_read_secret, .flags = KM_NAMED},
    {"upstream", .node = km_read_upstream},
    {"ca", .text = read_ca},
    {"judge", .node = km_read_judge},
    {"notify", .node = km_read_notify},
    {"admins", .text = km_add_admin, .flags = KM_LIST | KM_NOT_EMPTY},
    {"revoked", .text = km_add_revoked, .flags = KM_LIST},
    {"tasks", .node = km_read_task, .flags = KM_NAMED},
    {"dns", .node = km_read_dns},
    {"tests", .node = km_read_test, .flags = KM_LIST},
    {.key = "audit"},
    {.key = "include"},
};

/* Leaves room for what the options may add. With no task there is the default one, which allows nothing. */
static void allocate_tables(km_builder *builder, size_t secret_count, size_t task_count) {
    secret_count += builder->options->secrets.count;
    builder->policy->secrets = builder->secrets =
        km_arena_alloc(builder->arena, secret_count, sizeof(km_secret_spec));
    builder->policy->tasks = builder->tasks = km_arena_alloc(builder->arena, task_count + 1, sizeof(km_task));
    if (task_count == 0)
        km_begin_task(builder, KM_SLICE(KM_DEFAULT_TASK));
}

static size_t count_under(const km_node *root, const char *key) {
    const km_node *value = km_node_get(root, key);
    return value != NULL ? value->count : 0;
}

static KM_RESULT read_file(km_builder *builder, km_error *err) {
    const km_node *root = NULL;
    KM_TRY(km_document_read(&builder->scratch, builder->file->text, &root, &builder->at, err));
    if (root->kind == KM_NODE_EMPTY)
        return km_fail(err, KM_E_POLICY, "the policy is empty; it needs at least 'version: 1'");
    /* First, because another version's keys would only be called unknown. */
    const km_node *version = km_node_get(root, "version");
    if (version != NULL)
        KM_TRY(km_read_field(builder, version, &fields[0], err));
    builder->policy->path = km_arena_text(builder->arena, km_slice_of(builder->file->path));
    allocate_tables(builder, count_under(root, "secrets"), count_under(root, "tasks"));
    builder->at = root->position;
    return km_read_fields(builder, root, "the policy", fields, KM_COUNT(fields), err);
}

static KM_RESULT set_hash(km_builder *builder, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    if (builder->file != NULL)
        km_buffer_add(&bytes, builder->file->text);
    km_options_serialise(builder->options, &bytes);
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
    if (builder->file == NULL) {
        allocate_tables(builder, 0, 0);
    } else if (km_failed(read_file(builder, err))) {
        return km_fail(err, KM_E_POLICY, "%s:%u:%u: %s", builder->file->name, builder->at.line,
                       builder->at.column, err->reason);
    }
    KM_TRY(km_apply_options(builder, err));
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

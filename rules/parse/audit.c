/* `audit`: how the log is signed, masked, rotated and bounded. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"
#include "rules/regex.h"

enum { MAX_PATTERNS = 64 };
#define MIN_ROTATE_BYTES KM_KIB(4)

static KM_RESULT read_sign(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_file_path(builder, text, &builder->policy->audit.sign_path, err);
}

static KM_RESULT add_pattern(km_builder *builder, km_slice text, km_error *err) {
    km_audit_settings *audit = &builder->policy->audit;
    if (audit->redact_count == MAX_PATTERNS)
        return km_fail(err, KM_E_POLICY, "'audit.redact' may have at most %d patterns", MAX_PATTERNS);
    if (audit->redact == NULL)
        audit->redact = km_arena_alloc(builder->arena, MAX_PATTERNS, sizeof(km_regex *));
    return km_regex_compile_for_search(builder->arena, text, &audit->redact[audit->redact_count++], err);
}

static KM_RESULT read_rotate(km_builder *builder, km_slice text, km_error *err) {
    uint64_t *bytes = &builder->policy->audit.rotate_bytes;
    KM_TRY(km_amount_parse(KM_AMOUNT_SIZE, builder->key, text, bytes, err));
    return *bytes >= MIN_ROTATE_BYTES
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "'audit.rotate' is at least 4K; give a size such as 100M");
}

static KM_RESULT read_keep(km_builder *builder, km_slice text, km_error *err) {
    uint64_t *bytes = &builder->policy->audit.keep_bytes;
    if (km_slice_eq(text, KM_SLICE("all"))) {
        *bytes = UINT64_MAX;
        return KM_OK;
    }
    KM_TRY(km_amount_parse(KM_AMOUNT_SIZE, builder->key, text, bytes, err));
    return *bytes > 0
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "'audit.keep' can't be zero; give a size such as 4G, or 'all'");
}

static KM_RESULT read_sync(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->policy->audit.syncs, err);
}

KM_RESULT km_read_audit(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"sign", .text = read_sign},     {"redact", .text = add_pattern, .flags = KM_LIST},
        {"rotate", .text = read_rotate}, {"keep", .text = read_keep},
        {"sync", .text = read_sync},
    };
    return km_read_fields(builder, node, "'audit'", fields, KM_COUNT(fields), err);
}

/* `use` and --use. A preset is read last, and fills in only what the task has left unsaid. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

static KM_RESULT open_preset(km_builder *builder, const km_preset *preset, km_opened_preset *out,
                             km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_TRY(km_preset_write(preset, builder->options->registries[preset->client], &text, err));
    out->preset = preset;
    out->file = (km_policy_file){
        .text = {km_arena_text(&builder->scratch, km_buffer_slice(&text)), km_buffer_len(&text)},
        .name = km_arena_format(&builder->scratch, "preset %s", preset->name),
        .path = "/"};
    km_position unused;
    const km_node *root = NULL;
    KM_TRY(km_document_read(&builder->scratch, &out->file, &root, &unused, err));
    out->secrets = km_node_get(root, "secrets");
    out->task = km_node_get(km_node_get(root, "tasks"), KM_DEFAULT_TASK);
    builder->policy->asks[preset->client] = preset->client != KM_CLIENT_NONE;
    return KM_OK;
}

static KM_RESULT blame(const km_preset *preset, km_status status, km_error *err) {
    if (km_failed(status))
        km_error_prefix(err, "preset %s", preset->name);
    return status;
}

KM_RESULT km_note_preset(km_builder *builder, km_slice name, km_error *err) {
    km_task_draft *draft = builder->draft;
    const km_preset *preset = NULL;
    KM_TRY(km_preset_find(name, &preset, err));
    km_opened_preset *opened = &builder->presets[preset - km_presets];
    if (opened->preset == NULL)
        KM_TRY(blame(preset, open_preset(builder, preset, opened, err), err));
    if (km_strings_has(&draft->task->presets, preset->name))
        return KM_OK;
    km_arena_add_string(builder->arena, &draft->task->presets, preset->name);
    const km_node *layer = builder->layer.node;
    km_preset_use use = {opened, builder->at,
                         layer != NULL && km_part_is_tenants(builder, km_part_of(layer))};
    KM_APPEND(&builder->scratch, draft->unread_presets, draft->unread_preset_count, use);
    return KM_OK;
}

bool km_preset_brings(const km_task_draft *draft, km_slice name) {
    for (size_t i = 0; i < draft->unread_preset_count; i++) {
        const km_preset_use *use = &draft->unread_presets[i];
        const km_node *secrets = use->is_tenants ? NULL : use->opened->secrets;
        for (const km_node *node = secrets != NULL ? secrets->first : NULL; node != NULL; node = node->next)
            if (km_slice_eq(node->key->text, name))
                return true;
    }
    return false;
}

static KM_RESULT add_variable(km_builder *builder, const km_node *node, km_error *err) {
    (void)err;
    km_task *task = builder->draft->task;
    km_variable variable = {km_arena_text(builder->arena, node->key->text),
                            km_arena_text(builder->arena, node->text)};
    if (!km_strings_has(&builder->options->env, variable.name) &&
        km_claim_free_variable(builder, &builder->draft->set, variable.name))
        KM_APPEND(builder->arena, task->env_set, task->env_set_count, variable);
    return KM_OK;
}

static KM_RESULT read_env(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field set = {"set", .node = add_variable, .flags = KM_NAMED};
    return km_read_fields(builder, node, "a preset's 'env'", &set, 1, err);
}

static KM_RESULT read_home(km_builder *builder, const km_node *node, km_error *err) {
    return builder->draft->task->files.home == NULL ? km_read_home(builder, node, err) : KM_OK;
}

static KM_RESULT read_files(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {{"home", .node = read_home},
                                      {"seed", .node = km_read_seed, .flags = KM_NAMED}};
    return km_read_fields(builder, node, "a preset's 'files'", fields, KM_COUNT(fields), err);
}

static KM_RESULT read_secrets(km_builder *builder, const km_node *node, km_error *err) {
    (void)node;
    return km_add_preset_secrets(builder, builder->preset, err);
}

static KM_RESULT read_preset(km_builder *builder, const km_preset_use *use, km_error *err) {
    static const km_field fields[] = {
        {"secrets", .node = read_secrets},
        {"allow", .node = km_read_allow_rule, .flags = KM_LIST},
        {"env", .node = read_env},
        {"files", .node = read_files},
    };
    const km_opened_preset *opened = use->opened;
    size_t first_rule = builder->draft->rule_count;
    builder->at = use->at;
    builder->preset = use;
    km_status status =
        km_read_fields(builder, opened->task, "a preset's task", fields, KM_COUNT(fields), err);
    builder->preset = NULL;
    /* The user can change only the line that names the preset. */
    builder->at = use->at;
    for (size_t i = first_rule; i < builder->draft->rule_count; i++)
        ((km_rule_draft *)builder->draft->rules)[i].at = use->at;
    return blame(opened->preset, status, err);
}

KM_RESULT km_read_presets(km_builder *builder, km_error *err) {
    km_task_draft *draft = builder->draft;
    const km_preset_use *uses = draft->unread_presets;
    size_t count = draft->unread_preset_count;
    km_position at = builder->at;
    draft->unread_presets = NULL;
    draft->unread_preset_count = 0;
    for (size_t i = 0; i < count; i++)
        KM_TRY(read_preset(builder, &uses[i], err));
    builder->at = at;
    return KM_OK;
}

KM_RESULT km_use_preset(km_builder *builder, km_slice name, km_error *err) {
    KM_TRY(km_note_preset(builder, name, err));
    return km_read_presets(builder, err);
}

void km_presets_serialise(const km_builder *builder, km_buffer *out) {
    for (const km_opened_preset *each = builder->presets; each < builder->presets + KM_PRESET_COUNT; each++)
        if (each->preset != NULL)
            km_buffer_format(out, "%c%s%c%s", '\0', each->file.name, '\0', each->file.text.ptr);
}

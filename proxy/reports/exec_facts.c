#include "proxy/reports/exec_facts.h"

#include "base/control/message.h"
#include "base/memory.h"

/* A member that is left out is NULL. */
static bool read_text(const json_t *value, char **out) {
    *out = km_json_to_string(value);
    return value == NULL || *out != NULL;
}

static bool read_index(const json_t *value, const km_exec_facts *facts, size_t *out) {
    uint64_t index = 0;
    bool is_valid = km_json_to_count(value, &index) && index < facts->argv.count;
    *out = (size_t)index;
    return is_valid;
}

static bool read_program(const json_t *file, km_program *out) {
    out->is_writable = json_is_true(json_object_get(file, "writable"));
    return read_text(json_object_get(file, "path"), &out->path) &&
           km_json_to_strings(json_object_get(file, "names"), &out->names) &&
           km_json_to_strings(json_object_get(file, "called"), &out->called) &&
           km_json_to_strings(json_object_get(file, "folders"), &out->folders);
}

static bool read_script(const json_t *script, km_exec_facts *facts) {
    facts->is_script_executed = json_is_true(json_object_get(script, "executed"));
    facts->is_script_fixed = json_is_true(json_object_get(script, "fixed"));
    return script == NULL || (read_program(script, &facts->script) && facts->script.path != NULL &&
                              read_index(json_object_get(script, "at"), facts, &facts->script_at));
}

static bool read_indexes(const json_t *indexes, const km_exec_facts *facts, km_arguments_under *out) {
    out->count = json_array_size(indexes);
    out->indexes = km_resize(NULL, out->count + 1, sizeof *out->indexes);
    for (size_t i = 0; i < out->count; i++)
        if (!read_index(json_array_get(indexes, i), facts, &out->indexes[i]) ||
            (i > 0 && out->indexes[i] <= out->indexes[i - 1]))
            return false;
    return json_is_array(indexes);
}

static bool read_under(json_t *folders, km_exec_facts *facts) {
    facts->under = km_resize(NULL, json_object_size(folders) + 1, sizeof *facts->under);
    for (void *at = json_object_iter(folders); at != NULL; at = json_object_iter_next(folders, at)) {
        km_arguments_under *next = &facts->under[facts->under_count++];
        next->folder = km_strdup(json_object_iter_key(at));
        if (!read_indexes(json_object_iter_value(at), facts, next))
            return false;
    }
    return folders == NULL || json_is_object(folders);
}

bool km_exec_facts_read(const json_t *report, km_exec_facts *out) {
    return km_json_to_strings(json_object_get(report, "argv"), &out->argv) &&
           read_text(json_object_get(report, "refusal"), &out->refusal) &&
           read_program(json_object_get(report, "program"), &out->program) &&
           read_script(json_object_get(report, "script"), out) &&
           read_under(json_object_get(report, "under"), out);
}

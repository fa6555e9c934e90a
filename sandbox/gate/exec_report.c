/* An exec in the words of the control protocol. */
#include "base/control/message.h"
#include "base/memory.h"
#include "sandbox/gate/exec.h"

static json_t *describe_program(const km_program *program) {
    return km_must(json_pack("{s:o, s:b, s:o, s:o, s:o}", "path", km_json_from_text(program->path),
                             "writable", program->is_writable, "names", km_json_from_strings(&program->names),
                             "called", km_json_from_strings(&program->called), "folders",
                             km_json_from_strings(&program->folders)));
}

static json_t *describe_script(const km_exec_facts *facts) {
    if (facts->script.path == NULL)
        return NULL;
    json_t *script = describe_program(&facts->script);
    json_object_set_new(script, "at", json_integer((json_int_t)facts->script_at));
    json_object_set_new(script, "executed", json_boolean(facts->is_script_executed));
    json_object_set_new(script, "fixed", json_boolean(facts->is_script_fixed));
    return script;
}

static json_t *describe_under(const km_exec_facts *facts) {
    json_t *folders = facts->under_count > 0 ? km_must(json_object()) : NULL;
    for (size_t i = 0; i < facts->under_count; i++) {
        json_t *indexes = km_must(json_array());
        for (size_t j = 0; j < facts->under[i].count; j++)
            json_array_append_new(indexes, json_integer((json_int_t)facts->under[i].indexes[j]));
        json_object_set_new(folders, facts->under[i].folder, indexes);
    }
    return folders;
}

json_t *km_exec_report(const km_exec *exec) {
    const km_exec_facts *facts = &exec->forecast.facts;
    KM_AUTO(km_free_drop) char *folder = exec->folder.fd >= 0 ? km_found_path(&exec->folder) : NULL;
    return km_must(
        json_pack("{s:i, s:i, s:o, s:o, s:o, s:o*, s:o*, s:o*, s:o*}", "pid", exec->caller.process, "ppid",
                  exec->caller.parent, "folder", km_json_from_text(folder != NULL ? folder : ""), "argv",
                  km_json_from_strings(&facts->argv), "program", describe_program(&facts->program), "script",
                  describe_script(facts), "under", describe_under(facts), "refusal",
                  km_json_from_text(facts->refusal), "unverified", exec->is_unverified ? json_true() : NULL));
}

#include "proxy/plan.h"

#include "base/control/message.h"
#include "base/file.h"
#include "base/memory.h"
#include "ca/folder.h"
#include "ca/trust_files.h"
#include "proxy/aws/keys.h"
#include "proxy/secrets/git_config.h"

static json_t *joined(const km_strings *first, const km_strings *second, const km_strings *unless) {
    json_t *list = km_must(json_array());
    for (size_t i = 0; i < first->count + second->count; i++) {
        const char *item = i < first->count ? first->items[i] : second->items[i - first->count];
        if ((unless == NULL || !km_strings_has(unless, item)) &&
            json_array_append_new(list, km_json_from_text(item)) < 0)
            km_out_of_memory();
    }
    return list;
}

static json_t *describe_passed(const km_run *run) {
    const km_task *task = run->launch_task;
    KM_AUTO(km_strings_drop) km_strings names = {0};
    for (size_t i = 0; i < task->env_pass_count; i++)
        km_strings_add(&names, km_slice_of(task->env_pass[i]));
    km_aws_add_passed(task, &names);
    return joined(&names, &run->wishes.pass, NULL);
}

void km_plan_add_variables(const km_task *task, const km_keyring *keyring, km_strings *variables) {
    for (size_t i = 0; i < task->env_set_count; i++)
        km_strings_adopt(variables, km_format("%s=%s", task->env_set[i].name, task->env_set[i].value));
    for (size_t i = 0; i < keyring->count; i++)
        if (keyring->keys[i]->variable != NULL)
            km_strings_adopt(variables,
                             km_format("%s=%s", keyring->keys[i]->variable, keyring->keys[i]->fake.ptr));
    km_git_config_add(task, keyring, variables);
}

static json_t *describe_set(const km_run *run) {
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    km_plan_add_variables(run->launch_task, &run->keyring, &variables);
    return km_json_from_strings(&variables);
}

static json_t *describe_key_files(const km_policy *policy) {
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_source *source = km_policy_source(policy, i, NULL);
        if (km_source_is_file(source))
            km_strings_add(&paths, km_slice_of(source->path));
    }
    if (policy->ca_folder != NULL)
        km_strings_adopt(&paths, km_path_join(policy->ca_folder, KM_CA_KEY_NAME));
    return km_json_from_strings(&paths);
}

json_t *km_plan_describe_caps(const km_caps *caps) {
    json_t *named = km_must(json_object());
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        if (caps->is_named[cap] &&
            json_object_set_new(named, km_cap_name(cap), json_integer((json_int_t)caps->values[cap])) < 0)
            km_out_of_memory();
    return named;
}

static json_t *describe_files(const km_run *run) {
    const km_files_scope *files = &run->launch_task->files;
    const km_files_scope *wished = &run->wishes.files;
    return km_must(json_pack("{s:o, s:o, s:o, s:o*, s:o*}", "read", joined(&files->read, &wished->read, NULL),
                             "write", joined(&files->write, &wished->write, &wished->read), "hide",
                             km_json_from_strings(&files->hide), "home",
                             km_json_from_text(km_wishes_home(&run->wishes, run->launch_task)), "seed",
                             files->seed.count > 0 ? km_json_from_strings(&files->seed) : NULL));
}

/* NULL if execs are not gated. */
static json_t *describe_commands(const km_command_scope *commands) {
    if (!commands->is_gated)
        return NULL;
    return km_must(json_pack("{s:o, s:o, s:o, s:o}", "names", km_json_from_strings(&commands->names),
                             "folders", km_json_from_strings(&commands->folders), "open_folders",
                             km_json_from_strings(&commands->open_folders), "argument_folders",
                             km_json_from_strings(&commands->argument_folders)));
}

/* Made in one piece, so that no control can go missing for want of memory. */
static json_t *describe_scope(const km_run *run) {
    const km_task *task = run->launch_task;
    KM_AUTO(km_strings_drop) km_strings watched = {0};
    bool may_freeze = false;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        if (task->monitor[signal].is_named) {
            km_strings_add(&watched, km_slice_of(km_signal_name(signal)));
            may_freeze |= task->monitor[signal].action == KM_ACTION_FREEZE;
        }
    return km_must(json_pack("{s:o, s:b, s:o, s:o*, s:o, s:b, s:s}", "caps",
                             km_plan_describe_caps(&run->caps), "best_effort", task->caps.is_best_effort,
                             "files", describe_files(run), "commands", describe_commands(&task->commands),
                             "watch", km_json_from_strings(&watched), "may_freeze", may_freeze, "isolation",
                             km_isolation_name(task->isolation)));
}

KM_RESULT km_plan_describe(const km_run *run, json_t *reply, km_error *err) {
    KM_AUTO(km_trust_files_drop) km_trust_files trust = {0};
    /* Only on a relayed connection does a client meet an origin's own certificate. */
    bool relays = run->launch_task->relays_tcp || run->launch_task->relays_tls;
    km_slice roots = relays ? km_buffer_slice(&run->edition->roots_pem) : (km_slice){0};
    KM_TRY(km_trust_files_make(km_ca_certificate(run->ca), roots, &trust, err));
    json_object_set_new(reply, "run", json_string(run->id));
    json_object_set_new(reply, "pass", describe_passed(run));
    json_object_set_new(reply, "set", describe_set(run));
    json_object_set_new(
        reply, "ca",
        json_pack("{s:o, s:o, s:s, s:o}", "roots", km_json_from_bytes(km_buffer_slice(&trust.roots_pem)),
                  "pem", km_json_from_bytes(km_buffer_slice(&trust.pem)), "hashed_name", trust.hashed_name,
                  "java_keystore", km_json_from_bytes(km_buffer_slice(&trust.java_keystore))));
    json_object_set_new(reply, "hide", km_json_from_strings(&run->edition->hide));
    json_object_set_new(reply, "protect", km_json_from_strings(&run->edition->protect));
    json_object_set_new(reply, "key_files", describe_key_files(run->policy));
    if (run->shown_files != NULL && json_object_set(reply, "shown", run->shown_files) < 0)
        km_out_of_memory();
    if (json_object_update_new(reply, describe_scope(run)) < 0)
        km_out_of_memory();
    return KM_OK;
}

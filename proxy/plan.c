#include "proxy/plan.h"

#include "base/control/message.h"
#include "base/memory.h"
#include "ca/trust_files.h"
#include "proxy/aws/keys.h"
#include "proxy/secrets/git_config.h"

static json_t *describe_passed(const km_task *task) {
    KM_AUTO(km_strings_drop) km_strings names = {0};
    for (size_t i = 0; i < task->env_pass_count; i++)
        km_strings_add(&names, km_slice_of(task->env_pass[i]));
    km_aws_add_passed(task, &names);
    return km_json_from_strings(&names);
}

static json_t *describe_set(const km_run *run) {
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    for (size_t i = 0; i < run->task->env_set_count; i++)
        km_strings_adopt(&variables,
                         km_format("%s=%s", run->task->env_set[i].name, run->task->env_set[i].value));
    for (size_t i = 0; i < run->keyring.count; i++)
        if (run->keyring.keys[i]->variable != NULL)
            km_strings_adopt(&variables, km_format("%s=%s", run->keyring.keys[i]->variable,
                                                   run->keyring.keys[i]->fake.ptr));
    km_git_config_add(run->task, &run->keyring, &variables);
    return km_json_from_strings(&variables);
}

static json_t *describe_key_files(const km_policy *policy) {
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_source *source = km_policy_source(policy, i, NULL);
        if (km_source_is_file(source))
            km_strings_add(&paths, km_slice_of(source->path));
    }
    return km_json_from_strings(&paths);
}

static json_t *describe_caps(const km_caps *caps) {
    json_t *named = km_must(json_object());
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        if (caps->is_named[cap] &&
            json_object_set_new(named, km_cap_name(cap), json_integer((json_int_t)caps->values[cap])) < 0)
            km_out_of_memory();
    return named;
}

static json_t *describe_files(const km_files_scope *files) {
    return km_must(json_pack("{s:o, s:o, s:o, s:o*}", "read", km_json_from_strings(&files->read), "write",
                             km_json_from_strings(&files->write), "hide", km_json_from_strings(&files->hide),
                             "home", km_json_from_text(files->home)));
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
static json_t *describe_scope(const km_task *task) {
    KM_AUTO(km_strings_drop) km_strings watched = {0};
    bool may_freeze = false;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        if (task->monitor[signal].is_named) {
            km_strings_add(&watched, km_slice_of(km_signal_name(signal)));
            may_freeze |= task->monitor[signal].action == KM_ACTION_FREEZE;
        }
    return km_must(json_pack("{s:o, s:b, s:o, s:o*, s:o, s:b, s:s}", "caps", describe_caps(&task->caps),
                             "best_effort", task->caps.is_best_effort, "files", describe_files(&task->files),
                             "commands", describe_commands(&task->commands), "watch",
                             km_json_from_strings(&watched), "may_freeze", may_freeze, "isolation",
                             km_isolation_name(task->isolation)));
}

KM_RESULT km_plan_describe(const km_run *run, json_t *reply, km_error *err) {
    KM_AUTO(km_trust_files_drop) km_trust_files trust = {0};
    /* Only on a relayed connection does a client meet an origin's own certificate. */
    bool relays = run->task->relays_tcp || run->task->relays_tls;
    km_slice roots = relays ? km_buffer_slice(&run->worker->roots_pem) : (km_slice){0};
    KM_TRY(km_trust_files_make(km_ca_certificate(run->ca), roots, &trust, err));
    json_object_set_new(reply, "run", json_string(run->id));
    json_object_set_new(reply, "pass", describe_passed(run->task));
    json_object_set_new(reply, "set", describe_set(run));
    json_object_set_new(
        reply, "ca",
        json_pack("{s:o, s:o, s:s, s:o}", "roots", km_json_from_bytes(km_buffer_slice(&trust.roots_pem)),
                  "pem", km_json_from_bytes(km_buffer_slice(&trust.pem)), "hashed_name", trust.hashed_name,
                  "java_keystore", km_json_from_bytes(km_buffer_slice(&trust.java_keystore))));
    json_object_set_new(reply, "hide", km_json_from_strings(&run->worker->config->hide));
    json_object_set_new(reply, "protect", km_json_from_strings(&run->worker->config->protect));
    json_object_set_new(reply, "key_files", describe_key_files(run->policy));
    if (run->shown_files != NULL && json_object_set(reply, "shown", run->shown_files) < 0)
        km_out_of_memory();
    if (json_object_update_new(reply, describe_scope(run->task)) < 0)
        km_out_of_memory();
    return KM_OK;
}

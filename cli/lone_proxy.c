#include "cli/lone_proxy.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/accounts.h"
#include "cli/listen.h"
#include "cli/proxy_setup.h"
#include "cli/run_sockets.h"
#include "rules/command_rule.h"
#include "rules/rule_set.h"

static bool holds_variable(const km_strings *argv, const char *name) {
    const char *saved = getenv(name);
    km_slice key = km_slice_trim(km_slice_of(saved != NULL ? saved : ""));
    for (size_t i = 0; key.len > 0 && i < argv->count; i++)
        if (km_slice_contains(km_slice_of(argv->items[i]), key))
            return true;
    return false;
}

/* The proxy looks for the task's own keys. It never has the other tasks', so those are looked for here. */
static KM_RESULT check_for_other_keys(const km_policy *policy, const km_task *task, const km_strings *argv,
                                      km_error *err) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_secret_spec *secret = NULL;
        const km_source *source = km_policy_source(policy, i, &secret);
        for (size_t j = 0; source->kind == KM_SOURCE_ENV && j < source->key_count; j++)
            if (!km_task_loads(policy, task, secret) && holds_variable(argv, source->items.items[j]))
                return km_fail(err, KM_E_USAGE, "the command holds the real key of %s, which %s doesn't have",
                               secret->name, task->title);
    }
    return KM_OK;
}

static bool runs_command(const km_policy *policy, const km_task *task) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_secret_spec *secret = NULL;
        if (km_policy_source(policy, i, &secret)->kind == KM_SOURCE_EXEC &&
            km_task_loads(policy, task, secret))
            return true;
    }
    return false;
}

/* A run with no scope gets no keys, and goes on to the proxy, which puts its refusal on record. */
static KM_RESULT choose_scope(const km_arguments *arguments, const km_policy *policy, const km_task **out,
                              km_error *err) {
    km_status status =
        km_policy_scope(policy, km_arguments_task(arguments), arguments->policy.tool, out, err);
    if (status.code == KM_E_NO_SCOPE) {
        *out = NULL;
        return KM_OK;
    }
    return km_failed(status) ? status : check_for_other_keys(policy, *out, &arguments->operands, err);
}

static KM_RESULT bind_doors(const km_policy *policy, const km_task *task, km_doors *doors, km_error *err) {
    if (task == NULL || !task->uses_judge || policy->judge.return_address == NULL)
        return KM_OK;
    return km_listen_on(policy->judge.return_address, "judge.return", &doors->sockets[KM_DOOR_RETURN], err);
}

static bool may_wait_for_operator(const km_task *task) {
    bool may_wait = task->escalates_otherwise || task->escalate->count > 0;
    for (size_t i = 0; i < task->command_rule_count; i++)
        may_wait |= task->command_rules[i].escalates;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        may_wait |= task->monitor[signal].action == KM_ACTION_FREEZE;
    return may_wait;
}

static KM_RESULT bind_control_door(const km_task *task, int *door, char **path, km_error *err) {
    if (!km_failed(km_run_socket_bind(door, path, err)) || task == NULL || !may_wait_for_operator(task))
        return KM_OK;
    km_error_prefix(err, "%s can escalate or freeze, so it needs a folder for its control socket",
                    task->title);
    return (km_status){err->code};
}

KM_RESULT km_lone_proxy_start(const km_arguments *arguments, const km_policy *policy, int *control_socket,
                              char **log_path, km_error *err) {
    KM_AUTO(km_proxy_setup_drop) km_proxy_setup setup = KM_NO_SETUP;
    km_keeper_config *keeper = &setup.keeper;
    KM_TRY(km_proxy_setup_make(arguments, policy, false, &setup, err));
    if (log_path != NULL)
        *log_path = km_strdup(setup.log_path);
    KM_TRY(choose_scope(arguments, policy, &keeper->task, err));
    keeper->job = keeper->task != NULL && runs_command(policy, keeper->task) ? getpgrp() : 0;
    setup.proxy.briefing.accounts = km_accounts_look_up(NULL);

    KM_AUTO(km_fd_drop) int keeper_socket = -1;
    pid_t child = 0;
    KM_AUTO(km_free_drop) char *socket_path = NULL;
    int *door = &setup.proxy.doors.sockets[KM_DOOR_CONTROL];
    KM_TRY(bind_control_door(keeper->task, door, &socket_path, err));
    keeper->run_socket_path = socket_path;
    KM_TRY(km_keeper_start(keeper, *door, &keeper_socket, &child, err));
    KM_TRY(bind_doors(policy, keeper->task, &setup.proxy.doors, err));
    return km_proxy_start(&setup.proxy, keeper_socket, control_socket, &child, err);
}

#include "cli/lone_proxy.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "ca/roots.h"
#include "cli/places.h"
#include "proxy/keeper/keeper.h"
#include "proxy/proxy.h"

static KM_RESULT choose_log(const km_arguments *arguments, const char *folder, char **path, km_error *err) {
    if (arguments->audit_path != NULL) {
        *path = km_place_absolute(arguments->audit_path);
        return *path != NULL ? KM_OK : km_fail_errno(err, "cannot find the working directory");
    }
    if (folder == NULL)
        return km_fail(err, KM_E_USAGE, "there is no HOME to keep the audit log in; name one with --audit");
    time_t now = time(NULL);
    struct tm today;
    char day[16];
    strftime(day, sizeof day, "%Y-%m-%d", gmtime_r(&now, &today));
    *path = km_format("%s/%s.jsonl", folder, day);
    return KM_OK;
}

/* NULL if the machine has no roots; `upstream.ca` may still give some. */
static char *choose_roots(void) {
    const char *path = getenv("SSL_CERT_FILE");
    if (path == NULL || path[0] == '\0')
        path = km_roots_system_path();
    return path != NULL ? km_place_absolute(path) : NULL;
}

static void add_path(km_strings *list, const char *path) {
    if (path != NULL && path[0] != '\0')
        km_strings_adopt(list, km_must(km_place_absolute(path)));
}

static void list_source(const km_keeper_config *keeper, const km_source *source, km_proxy_config *proxy) {
    add_path(&proxy->hide, source->kind == KM_SOURCE_INLINE ? keeper->policy->path : source->path);
    if (source->kind == KM_SOURCE_EXEC)
        km_exposure_list_guarded(keeper->exposure, &source->words, &proxy->protect);
}

/* Other tasks' sources count too, and so does whatever would steer a later run. */
static void list_paths(const km_keeper_config *keeper, km_proxy_config *proxy) {
    const km_policy *policy = keeper->policy;
    KM_AUTO(km_free_drop) char *config_folder = km_place_config_folder();
    add_path(&proxy->hide, keeper->log_path);
    add_path(&proxy->hide, keeper->state_folder);
    for (size_t i = 0; i < km_policy_source_count(policy); i++)
        list_source(keeper, km_policy_source(policy, i, NULL), proxy);
    KM_AUTO(km_free_drop)
    char *default_policy = config_folder != NULL ? km_path_join(config_folder, "policy.yaml") : NULL;
    add_path(&proxy->protect, config_folder);
    add_path(&proxy->protect, default_policy);
    add_path(&proxy->protect, getenv("KEYMOAT_POLICY"));
    add_path(&proxy->protect, policy->path);
    add_path(&proxy->protect, policy->upstream.ca_path);
    add_path(&proxy->protect, keeper->roots_path);
    add_path(&proxy->protect, getenv("OPENSSL_CONF"));
}

/* They outlast a signal to the whole job, to put its end on record. Only within the terminal's session can a
 * source's command prompt. */
static KM_RESULT detach(const char *name, bool keeps_terminal, km_error *err) {
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < KM_COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    if ((keeps_terminal ? setpgid(0, 0) : setsid()) < 0 || prctl(PR_SET_NAME, name, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot set up %s", name);
    return KM_OK;
}

/* True in the child. */
static bool forked(const char *name, bool keeps_terminal, km_status *status, km_error *err) {
    pid_t child = fork();
    *status = child < 0 ? km_fail_errno(err, "cannot start %s", name) : KM_OK;
    if (child == 0 && km_failed(detach(name, keeps_terminal, err))) {
        km_say("%s", err->reason);
        _exit(EXIT_FAILURE);
    }
    return child == 0;
}

static KM_RESULT make_pair(int type, int *first, int *second, km_error *err) {
    int pair[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
        return km_fail_errno(err, "cannot make a socket pair");
    *first = pair[0];
    *second = pair[1];
    return KM_OK;
}

/* It keeps the user's descriptors, since a log or a key file may be named as /dev/fd/N. */
static KM_RESULT start_keeper(const km_keeper_config *config, int *socket, km_error *err) {
    KM_AUTO(km_fd_drop) int keepers_end = -1;
    KM_TRY(make_pair(SOCK_SEQPACKET, socket, &keepers_end, err));
    km_status status;
    if (!forked("keymoat-keeper", config->job != 0, &status, err))
        return status;
    km_fd_drop(socket);
    _exit(km_keeper_serve(keepers_end, config));
}

static KM_RESULT start_proxy(const km_proxy_config *config, int keeper_socket, int *socket, km_error *err) {
    KM_AUTO(km_fd_drop) int proxys_end = -1;
    KM_TRY(make_pair(SOCK_STREAM, socket, &proxys_end, err));
    km_status status;
    if (!forked("keymoat-proxy", false, &status, err))
        return status;
    _exit(km_proxy_serve(proxys_end, keeper_socket, config));
}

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

static bool needs_survey(const km_policy *policy) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_secret_spec *secret = NULL;
        if (km_policy_source(policy, i, &secret)->kind == KM_SOURCE_EXEC ||
            km_source_is_file(&secret->refresh_token))
            return true;
    }
    return false;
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

static void proxy_config_drop(km_proxy_config *config) {
    km_strings_drop(&config->hide);
    km_strings_drop(&config->protect);
}

KM_RESULT km_lone_proxy_start(const km_arguments *arguments, const km_policy *policy, int *control_socket,
                              km_error *err) {
    KM_AUTO(km_free_drop) char *log_path = NULL;
    KM_AUTO(km_free_drop) char *roots_path = choose_roots();
    KM_AUTO(km_free_drop) char *state_folder = km_place_state_folder();
    KM_TRY(choose_log(arguments, state_folder, &log_path, err));
    KM_AUTO(km_exposure_drop) km_exposure exposure = {0};
    km_keeper_config keeper = {.policy = policy,
                               .exposure = &exposure,
                               .log_path = log_path,
                               .makes_log_folder = arguments->audit_path == NULL,
                               .state_folder = state_folder,
                               .roots_path = roots_path};
    KM_TRY(choose_scope(arguments, policy, &keeper.task, err));
    if (needs_survey(policy))
        km_exposure_survey(policy, &exposure);
    keeper.job = keeper.task != NULL && runs_command(policy, keeper.task) ? getpgrp() : 0;
    KM_AUTO(proxy_config_drop) km_proxy_config proxy = {.policy = policy, .roots_path = roots_path};
    list_paths(&keeper, &proxy);

    KM_AUTO(km_fd_drop) int keeper_socket = -1;
    KM_TRY(start_keeper(&keeper, &keeper_socket, err));
    return start_proxy(&proxy, keeper_socket, control_socket, err);
}

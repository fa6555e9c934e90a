#include "cli/proxy_setup.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "ca/folder.h"
#include "cli/package_clients.h"
#include "cli/places.h"
#include "cli/run_sockets.h"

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

static void add_path(km_strings *list, const char *path) {
    if (path != NULL && path[0] != '\0')
        km_strings_adopt(list, km_must(km_place_absolute(path)));
}

static void list_source(const km_keeper_config *keeper, const km_source *source, km_briefing *proxy) {
    add_path(&proxy->hide, source->kind == KM_SOURCE_INLINE ? keeper->policy->path : source->path);
    if (source->kind == KM_SOURCE_EXEC)
        km_exposure_list_guarded(keeper->exposure, &source->words, &proxy->protect);
}

/* The certificate is named too, since it may be a link that leads out of the folder. */
static void list_ca(const char *folder, km_briefing *proxy) {
    km_strings_adopt(&proxy->hide, km_path_join(folder, KM_CA_KEY_NAME));
    km_strings_adopt(&proxy->protect, km_path_join(folder, KM_CA_CERTIFICATE_NAME));
    add_path(&proxy->protect, folder);
}

void km_list_users_paths(km_strings *hide, km_strings *protect) {
    KM_AUTO(km_free_drop) char *state_folder = km_place_state_folder();
    KM_AUTO(km_free_drop) char *config_folder = km_place_config_folder();
    KM_AUTO(km_free_drop)
    char *default_policy = config_folder != NULL ? km_path_join(config_folder, "policy.yaml") : NULL;
    add_path(hide, state_folder);
    km_run_sockets_hide(hide);
    add_path(protect, config_folder);
    add_path(protect, default_policy);
    add_path(protect, getenv("KEYMOAT_POLICY"));
    add_path(protect, getenv("OPENSSL_CONF"));
}

/* Rotated files appear beside the log, so its whole folder is hidden. */
static void list_log(const km_keeper_config *keeper, km_briefing *proxy) {
    const km_audit_settings *audit = &keeper->policy->audit;
    const char *path = keeper->log_path;
    add_path(&proxy->hide, path);
    add_path(&proxy->hide, audit->sign_path);
    if (keeper->is_shared && audit->rotate_bytes > 0 && !keeper->has_default_log)
        km_strings_adopt(&proxy->hide, km_format("%.*s", (int)KM_MAX(strrchr(path, '/') - path, 1), path));
}

/* Other tasks' sources count too, and so does whatever would steer a later run. */
static void list_paths(const km_keeper_config *keeper, km_briefing *proxy) {
    const km_policy *policy = keeper->policy;
    list_log(keeper, proxy);
    km_list_users_paths(&proxy->hide, &proxy->protect);
    for (size_t i = 0; i < km_policy_source_count(policy); i++)
        list_source(keeper, km_policy_source(policy, i, NULL), proxy);
    if (policy->notify != NULL) /* its URL is a secret */
        add_path(&proxy->hide, policy->path);
    if (policy->ca_folder != NULL)
        list_ca(policy->ca_folder, proxy);
    add_path(&proxy->protect, policy->path);
    for (size_t i = 0; i < policy->files.count; i++)
        add_path(&proxy->protect, policy->files.items[i]);
    add_path(&proxy->protect, policy->upstream.ca_path);
    add_path(&proxy->protect, policy->judge.ca_path);
    add_path(&proxy->protect, keeper->roots_path);
    for (km_package_client client = 0; keeper->is_shared && client < KM_CLIENT_COUNT; client++)
        if (policy->asks[client])
            km_package_client_list_guarded(client, keeper->exposure, &proxy->protect);
}

static bool names_own_descriptor(km_slice path) {
    return km_slice_starts(path, KM_SLICE("/dev/std")) || km_slice_starts(path, KM_SLICE("/dev/fd/")) ||
           km_slice_starts(path, KM_SLICE("/proc/self/"));
}

/* A caller would take /dev/stdout for its own, so it is told which file the server's is, if any. */
static void restate_for_callers(km_strings *paths) {
    km_strings restated = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        KM_AUTO(km_free_drop) char *real = realpath(path, NULL);
        if (!names_own_descriptor(km_slice_of(path)))
            add_path(&restated, path);
        else if (real != NULL && !km_slice_starts(km_slice_of(real), KM_SLICE("/dev/")))
            add_path(&restated, real);
    }
    km_strings_drop(paths);
    *paths = restated;
}

static bool needs_survey(const km_policy *policy) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_secret_spec *secret = NULL;
        if (km_policy_source(policy, i, &secret)->kind == KM_SOURCE_EXEC ||
            km_source_is_file(&secret->refresh_token))
            return true;
    }
    return policy->asks[KM_CLIENT_NPM] || policy->asks[KM_CLIENT_PIP];
}

KM_RESULT km_proxy_setup_make(const km_arguments *arguments, const km_policy *policy, bool is_shared,
                              km_proxy_setup *out, km_error *err) {
    km_briefing *briefing = &out->proxy.briefing;
    *briefing = (km_briefing){.policy = km_policy_retain(policy), .roots_path = km_place_roots()};
    out->state_folder = km_place_state_folder();
    KM_TRY(choose_log(arguments, out->state_folder, &out->log_path, err));
    out->keeper = (km_keeper_config){.policy = policy,
                                     .is_shared = is_shared,
                                     .exposure = &out->exposure,
                                     .log_path = out->log_path,
                                     .has_default_log = arguments->audit_path == NULL,
                                     .state_folder = out->state_folder,
                                     .roots_path = briefing->roots_path};
    if (needs_survey(policy))
        km_exposure_survey(policy, is_shared, &out->exposure);
    list_paths(&out->keeper, briefing);
    if (is_shared) {
        restate_for_callers(&briefing->hide);
        restate_for_callers(&briefing->protect);
    }
    return KM_OK;
}

void km_proxy_setup_drop(km_proxy_setup *setup) {
    km_briefing_drop(&setup->proxy.briefing);
    km_doors_drop(&setup->proxy.doors);
    km_exposure_drop(&setup->exposure);
    free(setup->log_path);
    free(setup->state_folder);
}

/* They outlast a signal to the whole job, to put its end on record. Only within the terminal's session can a
 * source's command prompt. */
static KM_RESULT detach(const char *name, bool keeps_terminal, km_error *err) {
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < KM_COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if ((keeps_terminal ? setpgid(0, 0) : setsid()) < 0 || prctl(PR_SET_NAME, name, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot set up %s", name);
    return KM_OK;
}

/* True in the child. */
static bool forked(const char *name, bool keeps_terminal, pid_t *pid, km_status *status, km_error *err) {
    pid_t child = *pid = fork();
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
KM_RESULT km_keeper_start(const km_keeper_config *config, int unwanted, int *socket, pid_t *pid,
                          km_error *err) {
    KM_AUTO(km_fd_drop) int keepers_end = -1;
    KM_TRY(make_pair(SOCK_SEQPACKET, socket, &keepers_end, err));
    km_status status;
    if (!forked("keymoat-keeper", config->job != 0, pid, &status, err))
        return status;
    km_fd_drop(socket);
    km_fd_drop(&unwanted);
    int exit_status = km_keeper_serve(keepers_end, config);
    if (config->run_socket_path != NULL)
        unlink(config->run_socket_path);
    _exit(exit_status);
}

KM_RESULT km_proxy_start(km_proxy_config *config, int keeper_socket, int *socket, pid_t *pid, km_error *err) {
    KM_AUTO(km_fd_drop) int proxys_end = -1;
    KM_TRY(make_pair(SOCK_STREAM, socket, &proxys_end, err));
    km_status status;
    if (!forked("keymoat-proxy", false, pid, &status, err))
        return status;
    _exit(km_proxy_serve(proxys_end, keeper_socket, config));
}

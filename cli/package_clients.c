#include "cli/package_clients.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/unreadable.h"
#include "proxy/keeper/command.h"
#include "rules/presets/blanks.h"
#include "sandbox/files/path.h"

enum { TIMEOUT_MS = 30000 };

/* Variables that make a client, or the version manager that starts it, load code or settings. */
#define LOADERS "HOME BASH_ENV ENV LD_PRELOAD LD_AUDIT XDG_CONFIG_* ASDF_* MISE_* "

typedef struct {
    const char *preset;
    const char *programs;  /* the first that is installed is asked */
    const char *arguments; /* with spaces between */
    const char *variables; /* patterns, in any case */
    const char *files;     /* in the home */
    km_slice (*find_url)(km_slice output);
} client_kind;

static km_slice after(km_slice text, km_slice mark) {
    const char *found = text.len > 0 ? memmem(text.ptr, text.len, mark.ptr, mark.len) : NULL;
    return km_slice_skip(text, found != NULL ? (size_t)(found - text.ptr) + mark.len : text.len);
}

/* `npm config get` refuses a URL that has a password. In the list, what is overridden is commented out. */
static km_slice find_in_npms_settings(km_slice output) {
    km_slice rest = after(output, KM_SLICE("\nregistry = \""));
    return km_slice_cut(&rest, '"');
}

/* `pip config` knows neither the built-in default nor which setting wins. The help shows the outcome. */
static km_slice find_in_pips_help(km_slice output) {
    km_slice rest = after(after(output, KM_SLICE("--index-url <url>")), KM_SLICE("(default "));
    km_slice word = km_slice_word(&rest);
    return km_slice_cut(&word, ')');
}

static const client_kind kinds[KM_CLIENT_COUNT] = {
    [KM_CLIENT_NPM] = {"npm", "npm", "config list --long --global --logs-max=0 --no-update-notifier",
                       LOADERS "NODE_OPTIONS PREFIX VOLTA_HOME npm_config_*config npm_config_prefix",
                       ".npmrc", find_in_npms_settings},
    [KM_CLIENT_PIP] = {"pypi", "pip3 pip", "install --help",
                       LOADERS
                       "PYTHONHOME PYTHONUSERBASE PYTHONPYCACHEPREFIX PYENV_* PIP_CONFIG_FILE PIP_PYTHON",
                       ".config/pip/pip.conf .pip/pip.conf .local/lib", find_in_pips_help},
};

/* False if the client is not installed. */
static bool make_command(const client_kind *kind, const km_exposure *exposure, km_strings *words) {
    for (km_slice rest = km_slice_of(kind->programs); rest.len > 0 && words->count == 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
        KM_AUTO(km_free_drop) char *program = km_exposure_find_program(exposure, name);
        if (program != NULL)
            km_strings_add(words, km_slice_of(name));
    }
    for (km_slice rest = km_slice_of(kind->arguments); rest.len > 0 && words->count > 0;)
        km_strings_add(words, km_slice_word(&rest));
    return words->count > 0;
}

static void list_steering(const client_kind *kind, const km_exposure *exposure, const km_strings *words,
                          km_strings *paths) {
    KM_AUTO(km_free_drop) char *home = km_home_find();
    km_exposure_list_steering(exposure, words, kind->variables, paths);
    for (km_slice rest = km_slice_of(kind->files); home != NULL && rest.len > 0;) {
        km_slice name = km_slice_word(&rest);
        km_strings_adopt(paths, km_format("%s/%.*s", home, KM_SLICE_ARGS(name)));
    }
}

/* To guard them from now on would not do: a cloned project comes with its files. */
static KM_RESULT check_steering(const client_kind *kind, const km_exposure *exposure, const km_strings *words,
                                km_error *err) {
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    list_steering(kind, exposure, words, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (km_exposure_reaches(exposure, paths.items[i]))
            return km_fail(err, KM_E_USAGE,
                           "%s would take settings or code from %s, which a sandbox can write; start keymoat "
                           "in a project's folder, with no variable that leads %s there",
                           words->items[0], paths.items[i], words->items[0]);
    return KM_OK;
}

static KM_RESULT run_client(const client_kind *kind, const km_source_command *command, km_buffer *url,
                            km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer output = {0};
    bool has_declined = false;
    setenv("COLUMNS", "10000", 1); /* pip would break a long URL */
    setenv("NO_COLOR", "1", 1);
    unsetenv("FORCE_COLOR");
    /* No list of variables is whole: after `pip install -e .`, Python imports from the project as it starts.
     */
    KM_TRY(km_make_unreadable(&command->exposure->trees, err));
    KM_TRY(km_source_command_run(command, &output, &has_declined, err));
    bool had_login = false;
    KM_TRY(km_registry_url_clean(kind->find_url(km_buffer_slice(&output)), url, &had_login, err));
    if (had_login)
        km_say("preset %s: the user and password in the URL of %s stay outside; if it needs them, give the "
               "task a secret for it",
               kind->preset, km_buffer_text(url));
    return KM_OK;
}

/* In a child, as running a command changes the environment and signals. It writes the URL, or the error. */
static KM_RESULT run_apart(const client_kind *kind, const km_source_command *command, km_buffer *url,
                           km_error *err) {
    KM_AUTO(km_fd_drop) int answer = -1;
    KM_TRY(km_memfd_of((km_slice){0}, &answer, err));
    pid_t child = fork();
    if (child == 0) {
        bool has_failed = km_failed(run_client(kind, command, url, err));
        km_error unused;
        km_slice text = has_failed ? km_slice_of(err->reason) : km_buffer_slice(url);
        _exit(km_failed(km_fd_write(answer, "the answer", text, &unused)) || has_failed);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || lseek(answer, 0, SEEK_SET) < 0)
        return km_fail_errno(err, "cannot ask %s", command->words->items[0]);
    KM_TRY(km_fd_read(answer, "the answer", sizeof err->reason, url, err));
    if (status == 0)
        return KM_OK;
    return km_fail(err, KM_E_USAGE, "cannot learn the registry from '%s %s': %s", command->words->items[0],
                   kind->arguments, km_buffer_text(url));
}

static KM_RESULT ask(const client_kind *kind, const km_exposure *exposure, km_buffer *url, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings words = {0};
    km_slice programs = km_slice_of(kind->programs);
    km_slice usual = km_slice_word(&programs);
    if (!make_command(kind, exposure, &words))
        return km_fail(err, KM_E_USAGE,
                       "there is no %.*s on PATH to say which registry you use; folders that a sandbox can "
                       "write don't count",
                       KM_SLICE_ARGS(usual));
    KM_TRY(check_steering(kind, exposure, &words, err));
    km_source_command command = {.words = &words,
                                 .exposure = exposure,
                                 .timeout_ms = TIMEOUT_MS,
                                 .asker = -1,
                                 .has_fixed_timeout = true};
    /* If it is ignored, as a parent may leave it, no child can be waited for. */
    struct sigaction before;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    km_status status = run_apart(kind, &command, url, err);
    sigaction(SIGCHLD, &before, NULL);
    return status;
}

/* No sandbox starts in such a folder unless `files.write` names it, but `check` may well be run there. */
static bool works_at_or_above_home(void) {
    KM_AUTO(km_free_drop) char *named = km_home_find();
    KM_AUTO(km_free_drop) char *home = named != NULL ? realpath(named, NULL) : NULL;
    KM_AUTO(km_free_drop) char *folder = getcwd(NULL, 0);
    return home != NULL && folder != NULL && km_path_is_within(home, folder);
}

KM_RESULT km_package_client_ask(km_package_client client, const km_policy *policy, bool is_shared, char **url,
                                km_error *err) {
    KM_AUTO(km_exposure_drop) km_exposure exposure = {0};
    KM_AUTO(km_buffer_drop) km_buffer answer = {0};
    km_exposure_survey(policy, is_shared || works_at_or_above_home(), &exposure);
    if (km_failed(ask(&kinds[client], &exposure, &answer, err)))
        return km_fail(err, KM_E_USAGE, "preset %s: %s", kinds[client].preset, err->reason);
    *url = km_slice_dup(km_buffer_slice(&answer));
    return KM_OK;
}

void km_package_client_list_guarded(km_package_client client, const km_exposure *exposure,
                                    km_strings *guarded) {
    KM_AUTO(km_strings_drop) km_strings words = {0};
    if (!make_command(&kinds[client], exposure, &words))
        return;
    km_exposure_list_guarded(exposure, &words, guarded);
    KM_AUTO(km_free_drop) char *home = km_home_find();
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    list_steering(&kinds[client], exposure, &words, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (home == NULL || strcmp(paths.items[i], home) != 0) /* its user's projects are in there */
            km_strings_add(guarded, km_slice_of(paths.items[i]));
}

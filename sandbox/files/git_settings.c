#include "sandbox/files/git_settings.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/environment.h"
#include "sandbox/files/git_program.h"

bool km_git_file_read(const char *path, km_buffer *out) {
    KM_AUTO(km_fd_drop) int place = km_path_open_exactly(path);
    KM_AUTO(km_fd_drop) int file = km_file_reopen(place);
    km_error unused;
    return file >= 0 && !km_failed(km_fd_read(file, path, KM_MIB(4), out, &unused));
}

/* A section's or a setting's name has only one spelling, but for its case. In doubt, git is asked. */
static bool may_mention(const char *path, const char *words) {
    KM_AUTO(km_free_drop) char *real = realpath(path, NULL);
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    if (real == NULL)
        return false;
    if (words == NULL || !km_git_file_read(real, &text) || km_slice_has(km_buffer_slice(&text), '\0'))
        return true;
    for (km_slice rest = km_slice_of(words); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *word = km_slice_dup(km_slice_word(&rest));
        if (strcasestr(km_buffer_text(&text), word) != NULL)
            return true;
    }
    return false;
}

/* Each is SCOPE \0 file:PATH \0 KEY \n VALUE \0. */
static void split_settings(km_git_settings *settings) {
    km_buffer_text(&settings->text);
    for (km_slice rest = km_buffer_slice(&settings->text); rest.len > 0;) {
        km_slice scope = km_slice_cut(&rest, '\0');
        km_slice origin = km_slice_cut(&rest, '\0');
        km_slice setting = km_slice_cut(&rest, '\0');
        if (!km_slice_starts(origin, KM_SLICE("file:")) || setting.len == 0)
            continue;
        char *key = settings->text.data + (setting.ptr - settings->text.data);
        char *value = strchrnul(key, '\n');
        if (*value != '\0')
            *value++ = '\0';
        settings->items = km_resize(settings->items, settings->count + 1, sizeof *settings->items);
        settings->items[settings->count++] =
            (km_git_setting){scope.ptr, origin.ptr + strlen("file:"), key, value};
    }
}

static KM_RESULT list(const km_view *view, const char *option, const km_strings *environment,
                      km_git_settings *out, km_error *err) {
    const char *const arguments[] = {"config",        "--list", "--null", "--show-scope",
                                     "--show-origin", option,   NULL};
    out->text.is_sensitive = true; /* settings may hold tokens, and init is a fork of this process */
    KM_TRY(km_git_run(view, arguments, environment, &out->text, err));
    split_settings(out);
    return KM_OK;
}

KM_RESULT km_git_settings_of_file(const km_view *view, const char *file, const char *words,
                                  km_git_settings *out, km_error *err) {
    if (!may_mention(file, words))
        return KM_OK;
    KM_AUTO(km_free_drop) char *option = km_format("--file=%s", file);
    km_status status = list(view, option, &(km_strings){0}, out, err);
    if (km_failed(status))
        km_error_prefix(err, "cannot tell what %s makes git run; mend or remove it", file);
    return status;
}

static const char *absolute_variable(const km_strings *variables, const char *name) {
    const char *value = km_environment_get(variables, name);
    return value != NULL && value[0] == '/' ? value : NULL;
}

KM_RESULT km_git_settings_of_user(const km_view *view, const km_strings *host_variables,
                                  const char *git_folder, const char *words, km_git_settings *out,
                                  km_error *err) {
    const char *chosen = absolute_variable(host_variables, "GIT_CONFIG_GLOBAL");
    const char *moved = absolute_variable(host_variables, "XDG_CONFIG_HOME");
    KM_AUTO(km_free_drop) char *folder = km_path_join(view->home, moved != NULL ? moved : ".config");
    KM_AUTO(km_free_drop) char *in_folder = km_path_join(folder, "git/config");
    KM_AUTO(km_free_drop) char *in_home = km_path_join(view->home, chosen != NULL ? chosen : ".gitconfig");
    if (!may_mention(in_home, words) && !may_mention(in_folder, words) &&
        !may_mention("/etc/gitconfig", words))
        return KM_OK;
    KM_AUTO(km_strings_drop) km_strings environment = {0};
    km_strings_adopt(&environment, km_format("HOME=%s", view->home));
    km_strings_adopt(&environment, km_format("XDG_CONFIG_HOME=%s", folder));
    if (chosen != NULL)
        km_strings_adopt(&environment, km_format("GIT_CONFIG_GLOBAL=%s", chosen));
    if (git_folder != NULL)
        km_strings_adopt(&environment, km_format("GIT_DIR=%s", git_folder));
    km_status status = list(view, "--includes", &environment, out, err);
    if (km_failed(status))
        km_error_prefix(err, "cannot read git's settings; mend them until 'git config --list' works");
    return status;
}

const char *km_git_settings_get(const km_git_settings *settings, const char *key) {
    for (size_t i = settings->count; i > 0; i--)
        if (strcmp(settings->items[i - 1].key, key) == 0)
            return settings->items[i - 1].value;
    return NULL;
}

void km_git_settings_drop(km_git_settings *settings) {
    free(settings->items);
    km_buffer_drop(&settings->text);
    *settings = (km_git_settings){0};
}

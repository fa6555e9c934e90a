#include "cli/policy_source.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/package_clients.h"
#include "cli/places.h"
#include "cli/policy_files.h"
#include "rules/dossier.h"

/* Only plain absence. Behind a folder that can't be searched, or a symlink that leads nowhere, there may be
 * a policy that the user counts on. */
static bool is_absent(const char *path) {
    KM_AUTO(km_free_drop) char *copy = km_strdup(path);
    char *nearest = copy;
    struct stat status;
    bool is_missing = false;
    for (; lstat(nearest, &status) < 0; nearest = dirname(nearest)) {
        if (errno != ENOENT && errno != ENOTDIR)
            return false;
        is_missing = true;
    }
    return is_missing && stat(nearest, &status) == 0;
}

char *km_policy_choose_file(const km_arguments *arguments) {
    const char *named = arguments->policy_path != NULL ? arguments->policy_path : getenv("KEYMOAT_POLICY");
    if (named != NULL && named[0] != '\0')
        return km_strdup(named);
    KM_AUTO(km_free_drop) char *folder = km_place_config_folder();
    KM_AUTO(km_free_drop) char *usual = folder != NULL ? km_path_join(folder, "policy.yaml") : NULL;
    return usual != NULL && !is_absent(usual) ? km_strdup(usual) : NULL;
}

static KM_RESULT parse_once(const km_policy_file *file, const km_policy_options *options, km_buffer *dossier,
                            const km_policy **out, km_error *err) {
    if (dossier == NULL)
        return km_policy_parse(file, options, out, err);
    km_buffer_clear(dossier);
    return km_policy_parse_into_dossier(file, options, dossier, out, err);
}

/* A client can be asked for its registry only once it is known what the policy's sandboxes can write. */
static KM_RESULT parse(const km_policy_file *file, const km_policy_options *options, km_buffer *dossier,
                       const km_policy **out, km_error *err) {
    KM_AUTO(km_policy_drop) const km_policy *first = NULL;
    KM_AUTO(km_strings_drop) km_strings urls = {0};
    km_policy_options answered = *options;
    KM_TRY(parse_once(file, options, dossier, &first, err));
    for (km_package_client client = 0; client < KM_CLIENT_COUNT; client++) {
        char *url = NULL;
        if (!first->asks[client])
            continue;
        KM_TRY(km_package_client_ask(client, first, dossier != NULL, &url, err));
        km_strings_adopt(&urls, url);
        answered.registries[client] = url;
    }
    if (urls.count > 0)
        return parse_once(file, &answered, dossier, out, err);
    *out = km_policy_retain(first);
    return KM_OK;
}

/* `text` is NULL for the empty policy, and `name` for a text that is no file's yet. */
static KM_RESULT parse_as(const km_arguments *arguments, const char *name, const km_slice *text,
                          km_buffer *dossier, const km_policy **out, km_error *err) {
    KM_AUTO(km_free_drop) char *home = km_home_find();
    km_policy_options options = arguments->policy;
    options.user_home = home;
    options.keeps_home = dossier != NULL;
    if (text == NULL)
        return parse(NULL, &options, dossier, out, err);
    km_policy_files files;
    if (name != NULL) {
        KM_TRY(km_policy_files_init(&files, name, err));
        options.includer = &files.includer;
    } else {
        name = "policy";
    }
    KM_AUTO(km_free_drop) char *path = km_place_absolute(name);
    if (path == NULL)
        return km_fail_errno(err, "cannot find the policy %s from the working directory", name);
    km_policy_file file = {.text = *text, .name = name, .path = path, .home = home};
    return parse(&file, &options, dossier, out, err);
}

static KM_RESULT load(const km_arguments *arguments, km_buffer *dossier, const km_policy **out,
                      km_error *err) {
    KM_AUTO(km_free_drop) char *name = km_policy_choose_file(arguments);
    if (name == NULL)
        return parse_as(arguments, NULL, NULL, dossier, out, err);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_TRY(km_file_read(name, "the policy", KM_POLICY_MAX_BYTES, &text, err));
    km_slice content = km_buffer_slice(&text);
    return parse_as(arguments, name, &content, dossier, out, err);
}

KM_RESULT km_policy_parse_text(const km_arguments *arguments, km_slice text, const km_policy **out,
                               km_error *err) {
    return parse_as(arguments, arguments->policy_path, &text, NULL, out, err);
}

KM_RESULT km_policy_load(const km_arguments *arguments, const km_policy **out, km_error *err) {
    return load(arguments, NULL, out, err);
}

KM_RESULT km_policy_load_dossier(const km_arguments *arguments, km_buffer *dossier, const km_policy **out,
                                 km_error *err) {
    return load(arguments, dossier, out, err);
}

void km_policy_complain(const km_error *err) {
    if (err->code != KM_E_POLICY) {
        km_say("%s", err->reason);
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_text_add_printable(&line, km_slice_of(err->reason));
    fprintf(stderr, "%s\n", km_buffer_text(&line));
}

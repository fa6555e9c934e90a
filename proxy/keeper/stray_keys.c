#include "proxy/keeper/stray_keys.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "proxy/keeper/key_file.h"
#include "proxy/keeper/stencil.h"

/* Those are hidden, or show fakes. */
static bool is_key_file(const km_policy *policy, const char *real) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_source *source = km_policy_source(policy, i, NULL);
        KM_AUTO(km_free_drop) char *path = km_source_is_file(source) ? realpath(source->path, NULL) : NULL;
        if (path != NULL && strcmp(path, real) == 0)
            return true;
    }
    return false;
}

static bool holds_key(const char *path, const km_source *source, const km_reading *reading) {
    KM_AUTO(km_buffer_drop) km_buffer saved = {0};
    struct stat status;
    km_error unused;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size > KM_KEY_FILE_MAX_BYTES ||
        km_failed(km_key_file_read(path, 0, &saved, NULL, &unused)))
        return false;
    for (size_t i = 0; i == 0 || i < source->key_count; i++) {
        const km_secret *key = reading->values[i];
        if (key != NULL && km_secret_describe(key).len >= KM_STENCIL_MIN_COPY_BYTES &&
            km_secret_is_in(key, km_buffer_slice(&saved)))
            return true;
    }
    return false;
}

KM_RESULT km_refuse_stray_keys(const km_keeper_config *config, const km_source *source,
                               const km_reading *reading, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings named = {0};
    km_exposure_list_named(config->exposure, &source->words, &named);
    if (config->policy->path != NULL)
        km_strings_add(&named, km_slice_of(config->policy->path));
    for (size_t i = 0; i < config->policy->files.count; i++)
        km_strings_add(&named, km_slice_of(config->policy->files.items[i]));
    for (size_t i = 0; i < named.count; i++) {
        KM_AUTO(km_free_drop) char *real = realpath(named.items[i], NULL);
        if (real != NULL && km_exposure_shows(config->exposure, real) && !is_key_file(config->policy, real) &&
            holds_key(real, source, reading))
            return km_fail(
                err, KM_E_SECRET_UNAVAILABLE,
                "its key is in %s, which a sandbox could read; move it out, read it with file:, or "
                "put it under every task's files.hide",
                real);
    }
    return KM_OK;
}

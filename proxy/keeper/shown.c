#include "proxy/keeper/shown.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "proxy/keeper/json_text.h"
#include "proxy/keeper/key_file.h"
#include "proxy/keeper/stencil.h"

static bool is_at(const km_source *source, const struct stat *file) {
    struct stat status;
    return km_source_is_file(source) && stat(source->path, &status) == 0 && km_is_same_file(&status, file);
}

static KM_RESULT cut_all(km_stencil *stencil, const km_source *shown, const struct stat *file,
                         km_error *err) {
    for (size_t i = 0; i < km_policy_source_count(stencil->policy); i++) {
        const km_secret_spec *secret = NULL;
        const km_source *source = km_policy_source(stencil->policy, i, &secret);
        if (km_source_is_file(source) && (strcmp(source->path, shown->path) == 0 || is_at(source, file)))
            KM_TRY(km_stencil_cut_source(stencil, secret, source, err));
        for (size_t j = 0; source->kind == KM_SOURCE_ENV && j < source->key_count; j++) {
            const char *value = getenv(source->items.items[j]);
            km_stencil_cut_value(stencil, secret, km_slice_of(value != NULL ? value : ""));
        }
    }
    return KM_OK;
}

/* Which sources share the file is known only if it stayed the same while they were compared. */
static KM_RESULT add_file(const km_call *call, const km_secret_spec *secret, const km_source *source,
                          const struct stat *file, km_buffer *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer saved = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_buffer_drop) km_buffer packed = {0};
    KM_TRY(km_key_file_read(source->path, 0, &saved, NULL, err));
    KM_TRY(km_encoding_decode(km_buffer_slice(&saved), &text, err));
    KM_AUTO(km_stencil_drop)
    km_stencil stencil = {.policy = call->config->policy,
                          .task = km_call_task(call),
                          .text = km_buffer_slice(&text),
                          .is_json = source->kind == KM_SOURCE_JSON};
    if (stencil.is_json)
        KM_TRY(km_json_text_check(stencil.text, err));
    KM_TRY(cut_all(&stencil, source, file, err));
    if (!is_at(source, file))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it was replaced during the launch; try again");
    if (!km_stencil_has_named_key(&stencil)) /* an optional key may be there under another name */
        return KM_OK;
    if (stencil.is_json)
        km_stencil_cut_tokens(&stencil, secret);
    km_stencil_pack(&stencil, &packed);
    char encoding = (char)km_encoding_of(km_buffer_slice(&saved));
    km_piece_add(out, km_slice_of(source->path));
    km_piece_add(out, (km_slice){&encoding, 1});
    km_piece_add(out, km_buffer_slice(&packed));
    return KM_OK;
}

KM_RESULT km_answer_shown_files(km_call *call, km_error *err) {
    const km_keeper_config *config = call->config;
    const km_task *task = km_call_task(call);
    KM_AUTO(km_buffer_drop) km_buffer files = {.is_sensitive = true};
    KM_AUTO(km_strings_drop) km_strings done = {0};
    for (size_t i = 0; task != NULL && i < km_policy_source_count(config->policy); i++) {
        const km_secret_spec *secret = NULL;
        const km_source *source = km_policy_source(config->policy, i, &secret);
        struct stat file;
        if (!km_source_is_shown(source) || !km_task_loads(config->policy, task, secret) ||
            km_strings_has(&done, source->path) || stat(source->path, &file) < 0 || !S_ISREG(file.st_mode))
            continue;
        km_strings_add(&done, km_slice_of(source->path));
        if (km_failed(add_file(call, secret, source, &file, &files, err)))
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "secret %s: cannot show %s with fakes in it: %s",
                           secret->name, source->path, err->reason);
    }
    return km_call_attach(call, km_buffer_slice(&files), err);
}

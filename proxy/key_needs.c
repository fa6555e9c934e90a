#include "proxy/key_needs.h"

static bool is_met(const km_key_need *need, const km_keyring *keyring) {
    for (size_t i = 0; i < keyring->count; i++)
        for (size_t j = 0; j < need->secret_count; j++)
            if (keyring->keys[i]->spec == need->secrets[j])
                return true;
    return false;
}

static void add_place(const km_secret_spec *secret, km_buffer *out) {
    const km_source *source = &secret->from;
    if (!km_source_is_file(source))
        km_buffer_format(out, "%s$%s", km_buffer_len(out) > 0 ? ", or " : "", source->items.items[0]);
    else if (!km_slice_contains(km_buffer_slice(out), km_slice_of(source->path)))
        km_buffer_format(out, "%sa login in %s", km_buffer_len(out) > 0 ? ", or " : "", source->path);
}

KM_RESULT km_key_needs_check(const km_task *task, const km_keyring *keyring, km_error *err) {
    for (size_t n = 0; n < task->key_need_count; n++) {
        const km_key_need *need = &task->key_needs[n];
        if (is_met(need, keyring))
            continue;
        KM_AUTO(km_buffer_drop) km_buffer places = {0};
        for (size_t i = 0; i < need->secret_count; i++)
            add_place(need->secrets[i], &places);
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the preset %s found no key; it needs %s", need->preset,
                       km_buffer_text(&places));
    }
    return KM_OK;
}

#include "cli/trust.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

#define MAX_KEY_FILE_BYTES KM_KIB(16)

KM_RESULT km_trust_apply(const km_arguments *arguments, km_verifier *verifier, km_trust *out, km_error *err) {
    out->keys = km_alloc((arguments->keys.count + 1) * sizeof *out->keys);
    while (out->count < arguments->keys.count) {
        const char *path = arguments->keys.items[out->count];
        KM_AUTO(km_buffer_drop) km_buffer pem = {.is_sensitive = true};
        KM_TRY(km_file_read(path, "the key", MAX_KEY_FILE_BYTES, &pem, err));
        KM_TRY(km_log_key_parse_public(km_buffer_slice(&pem), path, &out->keys[out->count++], err));
    }
    km_verifier_trust(verifier, out->keys, out->count);
    if (arguments->allows_partial)
        km_verifier_allow_partial(verifier);
    return KM_OK;
}

void km_trust_drop(km_trust *trust) {
    for (size_t i = 0; i < trust->count; i++)
        km_log_key_drop(&trust->keys[i]);
    free(trust->keys);
}

/* A dotenv: or json: file with its keys cut out. The keeper cuts, since only it may see other tasks' keys;
 * the proxy fills the holes with fakes. */
#pragma once

#include "proxy/keeper/encoding.h"
#include "proxy/keeper/reading.h"
#include "rules/policy.h"

/* A shorter value could be anywhere by chance, so only a whole value counts as a copy of it. */
enum { KM_STENCIL_MIN_COPY_BYTES = 8 };

/* A stencil is pieces: text, and then for each hole three more: the secret's name, the value if that secret
 * is loaded for the task, and the text after it. The text is decoded. */
typedef struct {
    const km_policy *policy;
    const km_task *task;
    km_slice text;
    bool is_json; /* and has passed km_json_text_check */
    struct km_cut_value *values;
    size_t value_count;
    struct km_hole *holes;
    size_t hole_count;
} km_stencil;

/* For a source whose file this is: cuts out whatever stands at its keys' places, and every copy of that. */
KM_RESULT km_stencil_cut_source(km_stencil *stencil, const km_secret_spec *secret, const km_source *source,
                                km_error *err);
/* For a key that comes from elsewhere: cuts out every copy. */
void km_stencil_cut_value(km_stencil *stencil, const km_secret_spec *secret, km_slice value);
/* For JSON: cuts out the members, at any depth, that are named as OAuth's tokens are. */
void km_stencil_cut_tokens(km_stencil *stencil, const km_secret_spec *secret);
/* Was a key of the task found where the policy says it is? */
bool km_stencil_has_named_key(const km_stencil *stencil);
void km_stencil_pack(km_stencil *stencil, km_buffer *out);
void km_stencil_drop(km_stencil *stencil);

/* Fills the keeper's stencils with fakes: the dotenv: and json: files as the sandbox will see them. */
#pragma once

#include <jansson.h>

#include "proxy/keeper/stencil.h"
#include "proxy/secrets/keyring.h"

bool km_task_shows_files(const km_policy *policy, const km_task *task);
/* Adds {"path", "content"} to the array for each file in the answer to KM_ASK_SHOWN_FILES. */
KM_RESULT km_shown_files_fill(const km_keyring *keyring, km_slice answer, json_t *files, km_error *err);
/* Adds the text of one. */
void km_stencil_fill(const km_keyring *keyring, km_slice stencil, km_buffer *out);

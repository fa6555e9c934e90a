/* Gives git inside the user's name and email, and nothing else of their settings. */
#pragma once

#include "sandbox/files/git_settings.h"

/* Writes a system-wide configuration, over which a repository's own wins. */
void km_git_identity_write(const km_git_settings *settings, const km_strings *host_variables, km_buffer *out);

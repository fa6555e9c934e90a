/* Adds the programs on PATH to a view, with what they need to run but not their neighbours. */
#pragma once

#include "sandbox/files/view.h"

/* Call it once the view has its writable trees: no symlink in one is trusted. */
KM_RESULT km_toolchains_add(km_view *view, const char *search_path, km_error *err);

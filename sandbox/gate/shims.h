/* Version managers put stand-ins on PATH. This finds the programs behind one. */
#pragma once

#include "base/strings.h"

typedef enum {
    KM_SHIM_NONE,
    KM_SHIM_DIRECT, /* it executes the real program and nothing else, as rustup does */
    KM_SHIM_SCRIPT, /* as those of pyenv, rbenv and asdf */
} km_shim_kind;

/* `path` is where the program `name` was found, free of symlinks. */
km_shim_kind km_shim_targets(const char *path, const char *name, km_strings *out);

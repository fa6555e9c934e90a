/* Mounts a view's binds in the new root, each after those above it, and makes its symlinks. */
#pragma once

#include "sandbox/files/view.h"

/* The system folders and the devices. */
KM_RESULT km_layers_attach_system(km_view *view, km_error *err);
KM_RESULT km_layers_attach_rest(km_view *view, km_error *err);

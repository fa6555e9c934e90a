/* Opens a view's binds as detached mounts, which the sandbox's root is then built from. */
#pragma once

#include "sandbox/files/view.h"
#include "sandbox/identity.h"

/* Root calls it on the host, as only there can it map owners. An ordinary user can mount only from
 * within the new namespaces. */
KM_RESULT km_sources_open(km_view *view, const km_identity *identity, km_error *err);

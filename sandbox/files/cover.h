/* Mounts that go over a path inside. A mount point can't be renamed, removed or replaced from within. */
#pragma once

#include "sandbox/files/view.h"

/* In rising strength: the path stays where it is, can't be changed, can't be read. */
typedef enum { KM_COVER_PIN, KM_COVER_LOCK, KM_COVER_HIDE } km_cover;

/* Makes what hidden paths show instead, while the new root can still be written. */
KM_RESULT km_covers_prepare(km_error *err);
KM_RESULT km_cover_place(const char *path, km_cover cover, km_error *err);
/* The same, unless the command could never get to the path. */
KM_RESULT km_cover_if_in_reach(const km_view *view, const char *path, km_cover cover, km_error *err);

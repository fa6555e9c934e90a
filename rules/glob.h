/* Path patterns. Servers read one path in different ways, so the two kinds of rule lean opposite ways. */
#pragma once

#include "base/status.h"
#include "rules/arena.h"
#include "rules/path.h"

typedef enum {
    KM_GLOB_STRICT,  /* for `allow`: matches only if each reading of the path does */
    KM_GLOB_GENEROUS /* for `deny`: matches if some server might read the path that way */
} km_glob_kind;

/* A token is a decoded byte, or one of these, which no path holds. */
enum { KM_GLOB_STAR = 2, KM_GLOB_DOUBLE_STAR = 3 };
enum { KM_GLOB_TEXT_MAX = 250 };

typedef struct {
    km_glob_kind kind;
    km_slice tokens; /* with a NUL after them */
} km_glob;

KM_RESULT km_glob_compile(km_arena *arena, km_slice text, km_glob_kind kind, km_glob *out, km_error *err);
/* For a name that is not a URL's path, and so has no escapes. It is strict, and the caller has checked
 * `text`: it starts with a slash, has no control character and is not too long. */
km_glob km_glob_for_names(km_arena *arena, km_slice text);
bool km_glob_matches_name(const km_glob *glob, km_slice name);
/* Takes one pass over each reading of the path, whatever the pattern. */
bool km_glob_matches(const km_glob *glob, const km_path *path);
/* Does `wide` match every path that `narrow` does? It may miss a case, but is never wrong in saying so. */
bool km_glob_covers(const km_glob *wide, const km_glob *narrow);

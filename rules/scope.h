/* The parts of a task that the launcher applies. A path is absolute, or starts at the working directory.
 * In a server's policy it may also start with the "~" of whoever launches. */
#pragma once

#include "base/strings.h"

typedef struct {
    km_strings read, write, hide;
    char *home;      /* the lasting one, or NULL; also see base/project_home.h */
    km_strings seed; /* for each file that the home starts with, its path in there and then its text */
} km_files_scope;

/* What the launcher must look up so that `commands` can be decided. No list repeats an entry. */
typedef struct {
    bool is_gated;               /* there is a `commands` key, if only an empty one */
    km_strings names;            /* each `run` that is a name or a path */
    km_strings folders;          /* each `under` of a `run` */
    km_strings open_folders;     /* those of them whose rule has no `args` */
    km_strings argument_folders; /* each `under` in `args` */
    char *home; /* in a launcher: what "~" stands for in these, which it must report as they are written */
} km_command_scope;

typedef enum { KM_ISOLATION_NAMESPACES, KM_ISOLATION_GVISOR } km_isolation;

/* As a policy and the plan spell it. */
static inline const char *km_isolation_name(km_isolation isolation) {
    return isolation == KM_ISOLATION_GVISOR ? "gvisor" : "namespaces";
}

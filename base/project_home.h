/* A lasting home for each project. A policy and a plan have it as a mark and a name, since only the launcher
 * knows the project. No path that a user writes can start with the mark. */
#pragma once

#include <stdbool.h>

#define KM_PROJECT_HOME_MARK "~:"

/* `home` may be NULL. */
bool km_is_project_home(const char *home);
/* The folder for the working directory, to be freed. It is beside keymoat's state, which no sandbox sees. */
char *km_project_home_find(const char *user_home, const char *marked) __attribute__((returns_nonnull));

/* The home that "~" stands for. */
#pragma once

/* $HOME if it is absolute, else the account's; NULL if there is neither. To be freed. */
char *km_home_find(void);
/* A copy of `path`, with `home` in place of a leading "~". To be freed. */
char *km_home_expand(const char *home, const char *path) __attribute__((malloc, returns_nonnull));

/* A census under way: the sum so far, and what must not be counted twice. */
#pragma once

#include <dirent.h>

#include "sandbox/caps/census.h"

typedef struct {
    const km_writables *writables;
    const km_holders *holders;
    km_census census;
    void *seen; /* a tree of search.h */
} km_tally;

/* Numbers that no device has, to keep other sets in the same tree. */
#define KM_ANY_DEVICE ((dev_t)-1)
#define KM_ANY_INODE ((ino_t)-1)

bool km_tally_knows(const km_tally *tally, dev_t device, ino_t inode);
/* False if it was known already. */
bool km_tally_learn(km_tally *tally, dev_t device, ino_t inode);
void km_tally_add(km_tally *tally, const struct stat *file);
void km_tally_drop(km_tally *tally);

/* Follows no symlink at the end of `name`. NULL, with errno set, on failure. */
DIR *km_listing_open(int folder, const char *name);
/* The next name other than "." and "..", or NULL. */
const char *km_listing_next(DIR *listing);
/* For KM_AUTO. */
void km_listing_drop(DIR **listing);

/* Reads the entries of git's index, which may be any bytes. See gitformat-index(5). */
#pragma once

#include "base/slice.h"

/* Returns whether to go on. */
typedef bool km_git_entry_fn(void *owner, const char *name, bool is_gitlink);

void km_git_entries_read(km_slice index, size_t hash_size, km_git_entry_fn *on_entry, void *owner);

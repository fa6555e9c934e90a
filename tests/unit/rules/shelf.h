/* Files for `include`, in memory. Every pattern matches all the texts, as the files t/0, t/1 and so on. */
#pragma once

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "rules/policy.h"

typedef struct {
    km_includer includer;
    km_strings texts;
} shelf;

static inline KM_RESULT shelf_find(km_includer *includer, const char *folder, const char *pattern,
                                   km_strings *paths, km_strings *searched, km_error *err) {
    (void)pattern, (void)err;
    for (size_t i = 0; i < KM_OWNER(includer, shelf, includer)->texts.count; i++)
        km_strings_adopt(paths, km_format("%s/t/%zu", folder, i));
    km_strings_adopt(searched, km_path_join(folder, "t"));
    return KM_OK;
}

static inline KM_RESULT shelf_read(km_includer *includer, const char *path, km_buffer *text, km_error *err) {
    (void)err;
    size_t index = strtoul(strrchr(path, '/') + 1, NULL, 10);
    km_buffer_add_text(text, KM_OWNER(includer, shelf, includer)->texts.items[index]);
    return KM_OK;
}

/* Each lasts as long as the block. */
#define SHELF(texts) (&(shelf){{shelf_find, shelf_read}, texts}.includer)
#define WITH(texts) (&(km_policy_options){.includer = SHELF(texts)})

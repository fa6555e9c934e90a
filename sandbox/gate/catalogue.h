/* What the names and folders in `commands` mean, settled once before the command starts. */
#pragma once

#include "base/status.h"
#include "rules/command.h"
#include "sandbox/gate/walk.h"

typedef struct {
    const char *written; /* as in the plan */
    km_found file;       /* held open, so that no other file can get its number */
} km_named_file;

typedef struct {
    const char *written;
    char *path;
} km_named_folder;

typedef struct {
    km_named_folder *items;
    size_t count;
} km_named_folders;

typedef struct {
    const char *search_path, *home; /* borrowed, like the scope's texts */
    km_named_file *files;
    size_t file_count;
    km_named_folders folders, open_folders, argument_folders;
    km_strings notices; /* for the user, about names that can't work */
} km_catalogue;

/* Drop it after a failure too. */
KM_RESULT km_catalogue_make(km_catalogue *catalogue, const km_command_scope *scope, const char *search_path,
                            km_viewpoint *from, km_error *err);
void km_catalogue_drop(km_catalogue *catalogue);

/* The first program of that name on the launch's PATH; with `only_fixed`, the first that the sandbox can
 * neither change nor swap. A name with a slash is a path. */
km_found km_catalogue_search(const km_catalogue *catalogue, km_viewpoint *from, const char *name,
                             bool only_fixed);
/* Fills in the lists of a program that has its `path`, and is called `name` in this exec. */
void km_catalogue_describe(const km_catalogue *catalogue, const km_found *file, const char *name,
                           km_program *program);
bool km_folders_hold(const km_named_folders *folders, const char *path);

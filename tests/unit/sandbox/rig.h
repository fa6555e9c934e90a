/* A scratch folder with a home and a project in it, and a view that is laid out over them. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sandbox/files/view.h"

#define WITH_FOLDER(test) cmocka_unit_test_setup_teardown(test, folder_open, folder_close)

typedef struct {
    char *root;
    km_strings kept;
    km_view view; /* started in "project", with "home" as the home */
    km_error err;
} folder_rig;

int folder_open(void **state);
int folder_close(void **state);

/* The absolute form of a path in the scratch folder. It lasts as long as the rig. */
const char *at(folder_rig *rig, const char *path);
/* Makes each of the paths between spaces, and its folders: a folder if it ends in '/', else a program. */
void make(folder_rig *rig, const char *paths);
void make_link(folder_rig *rig, const char *path, const char *target);

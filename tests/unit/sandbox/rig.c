#include "tests/unit/sandbox/rig.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/mount.h"

const char *at(folder_rig *rig, const char *path) {
    km_strings_adopt(&rig->kept, km_path_join(rig->root, path));
    return rig->kept.items[rig->kept.count - 1];
}

void make(folder_rig *rig, const char *paths) {
    for (km_slice rest = km_slice_of(paths); rest.len > 0;) {
        km_slice word = km_slice_word(&rest);
        KM_AUTO(km_free_drop) char *path = km_slice_dup(word);
        assert_false(
            km_failed(km_mount_point_make(at(rig, path), km_slice_ends(word, KM_SLICE("/")), &rig->err)));
        assert_int_equal(chmod(at(rig, path), 0755), 0);
    }
}

void make_link(folder_rig *rig, const char *path, const char *target) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(at(rig, path));
    assert_false(km_failed(km_mount_point_make(parent, true, &rig->err)));
    assert_int_equal(symlink(target, at(rig, path)), 0);
}

int folder_open(void **state) {
    folder_rig *rig = *state = KM_NEW(folder_rig);
    char pattern[] = "/tmp/keymoat-view-XXXXXX";
    assert_non_null(mkdtemp(pattern));
    rig->root = realpath(pattern, NULL);
    make(rig, "home/ project/");
    assert_int_equal(chdir(at(rig, "project")), 0);
    assert_false(km_failed(km_view_start(&rig->view, at(rig, "home"), NULL, &rig->err)));
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

int folder_close(void **state) {
    folder_rig *rig = *state;
    int failure = chdir("/") | nftw(rig->root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    km_view_drop(&rig->view);
    km_strings_drop(&rig->kept);
    free(rig->root);
    free(rig);
    return failure;
}

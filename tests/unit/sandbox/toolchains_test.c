#include "sandbox/files/toolchains.h"

#include "base/memory.h"
#include "tests/unit/sandbox/rig.h"

static bool put_on_path(folder_rig *rig, const char *entry) {
    return !km_failed(km_toolchains_add(&rig->view, at(rig, entry), &rig->err));
}

static void assert_each(folder_rig *rig, const char *paths, bool shows) {
    for (km_slice rest = km_slice_of(paths); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *path = km_slice_dup(km_slice_word(&rest));
        if ((km_view_find(&rig->view, at(rig, path)) != NULL) != shows)
            fail_msg("%s %s", path, shows ? "does not show" : "shows");
    }
}

static void toolchains_show_their_parts_but_not_their_neighbours(void **state) {
    folder_rig *rig = *state;
    const struct {
        const char *entry, *shown, *left_out;
    } cases[] = {
        {"home/.cargo/bin", "home/.cargo/bin/rustup home/.rustup/toolchains/x home/.rustup/settings.toml",
         "home/.cargo/credentials.toml home/.cargo/registry/x"},
        {"home/.pyenv/shims", "home/.pyenv/shims/x home/.pyenv/libexec/x home/.pyenv/versions/x",
         "home/.pyenv/.git/x"},
        {"home/.nvm/v20/bin", "home/.nvm/v20/bin/node home/.nvm/v20/lib/x",
         "home/.nvm/v20/etc/npmrc home/.nvm/x"},
        {"home/.local/bin", "home/.local/bin/x home/.local/lib/x", "home/.local/share/x home/.local/state/x"},
        {"elsewhere/.local/bin", "elsewhere/.local/bin/x", "elsewhere/.local/share/x"},
        {"home/bin", "home/bin/x", "home/lib/x home/share/x"},
        {"home/repo/scripts", "home/repo/scripts/x", "home/repo/lib/x"},
        {"opt/go/bin", "opt/go/bin/go opt/go/pkg/tool/x opt/go/src/x", "opt/other/x"},
        {"home/go/bin", "home/go/bin/x", "home/go/src/x home/go/pkg/mod/x"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        make(rig, cases[i].shown);
        make(rig, cases[i].left_out);
        assert_true(put_on_path(rig, cases[i].entry));
        assert_each(rig, cases[i].shown, true);
        assert_each(rig, cases[i].left_out, false);
    }
}

static void broad_missing_and_relative_entries_show_nothing(void **state) {
    folder_rig *rig = *state;
    make(rig, "home/.config/ dotfiles/ file");
    make_link(rig, "home/.cache", "../dotfiles");
    size_t before = rig->view.bind_count;
    const char *const entries[] = {"home", "home/", ".", "home/.config", "dotfiles", "missing", "file"};
    for (size_t i = 0; i < KM_COUNT(entries); i++)
        assert_true(put_on_path(rig, entries[i]));
    assert_false(
        km_failed(km_toolchains_add(&rig->view, "/:/tmp:/var:/run:/proc/1:/dev::.:../home", &rig->err)));
    assert_int_equal(rig->view.bind_count, before);
}

static void a_linked_program_shows_with_its_own_toolchain(void **state) {
    folder_rig *rig = *state;
    make(rig, "home/.local/share/pipx/a/bin/a home/.local/share/pipx/a/lib/x home/.local/share/pipx/b/bin/b "
              "home/.local/share/tool/1.0 home/.local/share/tool/token home/secret");
    assert_int_equal(chmod(at(rig, "home/secret"), 0600), 0);
    make_link(rig, "home/.local/bin/a", "../share/pipx/a/bin/a");
    make_link(rig, "home/.local/bin/tool", "../share/tool/1.0");
    make_link(rig, "home/.local/bin/not-a-program", "../../secret");
    make_link(rig, "home/.local/bin/folder", "../share/tool");
    assert_true(put_on_path(rig, "home/.local/bin"));
    assert_each(rig,
                "home/.local/share/pipx/a/bin/a home/.local/share/pipx/a/lib/x home/.local/share/tool/1.0",
                true);
    assert_each(rig, "home/.local/share/pipx/b/bin/b home/.local/share/tool/token home/secret", false);
}

static void symlinks_in_the_project_show_nothing(void **state) {
    folder_rig *rig = *state;
    make(rig, "home/private/bin/x");
    make_link(rig, "project/bin/x", at(rig, "home/private/bin/x"));
    make_link(rig, "project/lib", at(rig, "home/private"));
    make_link(rig, "project/.venv", at(rig, "home/private"));
    make_link(rig, "project/system", "/usr/bin");
    assert_true(put_on_path(rig, "project/bin"));
    assert_true(put_on_path(rig, "project/system"));
    assert_false(put_on_path(rig, "project/.venv/bin"));
    assert_non_null(strstr(rig->err.reason, at(rig, "project/.venv")));
    assert_each(rig, "home/private/bin/x", false);
}

static void symlinks_in_another_project_do_not_lead_to_data(void **state) {
    folder_rig *rig = *state;
    make(rig, "home/.ssh/key two/bin/");
    make_link(rig, "one/up", at(rig, "home"));
    make_link(rig, "one/bin", "up/.ssh");
    make_link(rig, "two/lib", at(rig, "home/.ssh"));
    assert_true(put_on_path(rig, "one/bin"));
    assert_true(put_on_path(rig, "two/bin"));
    assert_each(rig, "home/.ssh/key", false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FOLDER(toolchains_show_their_parts_but_not_their_neighbours),
        WITH_FOLDER(broad_missing_and_relative_entries_show_nothing),
        WITH_FOLDER(a_linked_program_shows_with_its_own_toolchain),
        WITH_FOLDER(symlinks_in_the_project_show_nothing),
        WITH_FOLDER(symlinks_in_another_project_do_not_lead_to_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

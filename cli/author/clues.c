#include "cli/author/clues.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/keeper/dotenv.h"
#include "rules/guard.h"

enum { MAX_NAME_BYTES = 64, MAX_DOTENV_KEYS = 64 };
#define MAX_FILE_BYTES KM_KIB(64)

/* A file that points to a preset: by being there, or by having one of some words. */
static const struct {
    const char *preset, *files, *words;
} signs[] = {
#define OF_PYTHON "pyproject.toml requirements.txt setup.py setup.cfg Pipfile"
    {"npm", "package.json", NULL},
    {"pypi", OF_PYTHON, NULL},
    {"anthropic", "package.json " OF_PYTHON, "anthropic"},
    {"openai", "package.json " OF_PYTHON, "openai"},
    {"gemini", "package.json " OF_PYTHON, "google-genai google-generativeai @google/genai"},
    {"huggingface", "package.json " OF_PYTHON, "huggingface transformers"},
    {"claude-code", "CLAUDE.md", NULL},
};

/* Only a plain file, reached through no link, and only its start. */
static bool read_start(const char *path, km_buffer *out) {
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    KM_AUTO(km_fd_drop) int fd = km_open_without_links(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    ssize_t len = fd >= 0 ? read(fd, km_buffer_reserve(out, MAX_FILE_BYTES), MAX_FILE_BYTES) : -1;
    if (len > 0)
        km_buffer_commit(out, (size_t)len);
    return len >= 0;
}

static void note_preset(km_clues *out, const char *preset, const char *file) {
    if (km_strings_has(&out->presets, preset))
        return;
    km_strings_add(&out->presets, km_slice_of(preset));
    km_strings_add(&out->causes, km_slice_of(file));
}

static bool mentions_any(km_slice text, km_slice words) {
    while (words.len > 0)
        if (km_slice_contains(text, km_slice_word(&words)))
            return true;
    return false;
}

static void look_for_signs(km_clues *out) {
    for (size_t i = 0; i < KM_COUNT(signs); i++)
        for (km_slice files = km_slice_of(signs[i].files); files.len > 0;) {
            KM_AUTO(km_free_drop) char *file = km_slice_dup(km_slice_word(&files));
            KM_AUTO(km_buffer_drop) km_buffer text = {0};
            if (read_start(file, &text) &&
                (signs[i].words == NULL || mentions_any(km_buffer_slice(&text), km_slice_of(signs[i].words))))
                note_preset(out, signs[i].preset, file);
        }
}

/* Of scheme://user@host:port/path, or user@host:path. */
static bool find_remote_host(km_slice url, km_host *out) {
    km_slice rest = url;
    bool has_scheme = km_slice_contains(url, KM_SLICE("://"));
    if (has_scheme) {
        km_slice_cut(&rest, '/');
        rest = km_slice_skip(rest, 1);
    }
    km_slice authority = km_slice_cut(&rest, '/');
    /* Past a slash, an @ may end a password, of which nothing must be shown. */
    if (km_slice_has(rest, '@') || (!has_scheme && !km_slice_has(authority, ':')))
        return false;
    while (km_slice_has(authority, '@'))
        km_slice_cut(&authority, '@');
    return km_host_parse(km_slice_cut(&authority, ':'), out) && !out->is_literal && !km_host_is_metadata(out);
}

static void look_at_remote(km_clues *out) {
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    read_start(".git/config", &text);
    bool is_in_remote = false;
    for (km_slice rest = km_buffer_slice(&text); rest.len > 0;) {
        km_slice line = km_slice_trim(km_slice_cut(&rest, '\n'));
        km_host host;
        if (km_slice_starts(line, KM_SLICE("[")))
            is_in_remote = km_slice_starts(line, KM_SLICE("[remote "));
        if (!is_in_remote || !km_slice_eq(km_slice_trim(km_slice_cut(&line, '=')), KM_SLICE("url")) ||
            !find_remote_host(km_slice_trim(line), &host))
            continue;
        if (strcmp(host.text, "github.com") == 0)
            note_preset(out, "github", ".git/config");
        else
            out->forge = host;
        return;
    }
}

static void add_if_key(km_strings *keys, km_slice name) {
    static const char *const endings[] = {"_API_KEY", "_TOKEN", "_SECRET", "_SECRET_KEY", "_ACCESS_KEY"};
    KM_AUTO(km_free_drop) char *text = km_slice_dup(name);
    if (name.len > MAX_NAME_BYTES || text[0] < 'A' || text[0] > 'Z' || km_strings_has(keys, text) ||
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != name.len)
        return;
    for (size_t i = 0; i < KM_COUNT(endings); i++)
        if (km_slice_ends(name, km_slice_of(endings[i])))
            km_strings_add(keys, name);
}

static void look_at_env_files(km_clues *out) {
    static const char *const names[] = {".env", ".env.local", ".env.development", ".env.production"};
    struct stat status;
    for (size_t i = 0; i < KM_COUNT(names); i++)
        if (lstat(names[i], &status) == 0 && S_ISREG(status.st_mode))
            km_strings_add(&out->env_files, km_slice_of(names[i]));
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    read_start(".env", &text);
    km_slice rest = km_buffer_slice(&text);
    for (km_dotenv_entry entry; out->dotenv_keys.count < MAX_DOTENV_KEYS && km_dotenv_next(&rest, &entry);)
        if (entry.raw.len > 0)
            add_if_key(&out->dotenv_keys, entry.name);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void look_at_environment(km_clues *out) {
    for (char **variable = environ; *variable != NULL; variable++) {
        km_slice value = km_slice_of(*variable);
        km_slice name = km_slice_cut(&value, '=');
        if (value.len > 0)
            add_if_key(&out->set_keys, name);
    }
    if (out->set_keys.count > 0)
        qsort(out->set_keys.items, out->set_keys.count, sizeof *out->set_keys.items, compare_names);
}

void km_clues_gather(km_clues *out) {
    look_at_environment(out);
    look_at_env_files(out);
    look_for_signs(out);
    look_at_remote(out);
}

void km_clues_drop(km_clues *clues) {
    km_strings_drop(&clues->set_keys);
    km_strings_drop(&clues->dotenv_keys);
    km_strings_drop(&clues->env_files);
    km_strings_drop(&clues->presets);
    km_strings_drop(&clues->causes);
}

const char *km_clues_cause(const km_clues *clues, const char *preset) {
    for (size_t i = 0; i < clues->presets.count; i++)
        if (strcmp(clues->presets.items[i], preset) == 0)
            return clues->causes.items[i];
    return NULL;
}

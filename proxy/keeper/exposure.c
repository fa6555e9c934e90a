#include "proxy/keeper/exposure.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { MAX_LINKS = 40, FIRST_LINE_BYTES = 256 };

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"
#define SYSTEM_FOLDERS "/usr /etc /bin /sbin /lib*"
/* Lists of folders in which programs look for code, and places that tell a program what to run. */
#define SEARCH_PATHS "PATH PYTHONPATH NODE_PATH LD_LIBRARY_PATH CLASSPATH GEM_PATH CDPATH PERL5LIB RUBYLIB"
#define SETTINGS "*CONFIG* *ASKPASS BASH_ENV ENV ZDOTDIR LD_PRELOAD NODE_OPTIONS PYTHONHOME GNUPGHOME"
/* What parts the paths in an argument: a script for sh -c, say, or --config=PATH. */
#define SEPARATORS " \t\r\n\"'`=:,;|&<>()"

static bool matches_any(const char *patterns, const char *text, int flags) {
    bool matches = false;
    for (km_slice rest = km_slice_of(patterns); rest.len > 0 && !matches;) {
        KM_AUTO(km_free_drop) char *pattern = km_slice_dup(km_slice_word(&rest));
        matches = fnmatch(pattern, text, flags) == 0;
    }
    return matches;
}

static void add_real(km_strings *trees, const char *path) {
    KM_AUTO(km_free_drop) char *real = path != NULL ? realpath(path, NULL) : NULL;
    if (real != NULL && !km_strings_has(trees, real))
        km_strings_add(trees, km_slice_of(real));
}

static void add_each(km_strings *trees, const km_strings *paths) {
    for (size_t i = 0; i < paths->count; i++)
        add_real(trees, paths->items[i]);
}

static void add_trees_of(km_exposure *exposure, const km_task *task) {
    add_real(&exposure->trees, task->files.home);
    add_each(&exposure->trees, &task->files.write);
    add_each(&exposure->seen, &task->files.read);
}

void km_exposure_survey(const km_policy *policy, const km_task *task, km_exposure *out) {
    add_real(&out->trees, ".");
    add_real(&out->seen, "/etc");
    add_real(&out->seen, "/usr");
    for (const km_task *each = policy->tasks; each < policy->tasks + policy->task_count; each++) {
        add_trees_of(out, each);
        for (size_t i = 0; i < each->tool_count; i++)
            add_trees_of(out, &each->tools[i]);
    }
    if (task != NULL)
        add_each(&out->hidden, &task->files.hide);
}

void km_exposure_drop(km_exposure *exposure) {
    km_strings_drop(&exposure->trees);
    km_strings_drop(&exposure->seen);
    km_strings_drop(&exposure->hidden);
}

/* A grant of "/" leaves these read-only. */
static bool is_in_system_folder(const char *real) {
    return real[0] == '\0' || matches_any(SYSTEM_FOLDERS, real, FNM_LEADING_DIR | FNM_PATHNAME);
}

static bool is_within(const km_strings *trees, const char *real) {
    for (size_t i = 0; i < trees->count; i++) {
        size_t len = strlen(trees->items[i]);
        if (len == 1 ? !is_in_system_folder(real)
                     : strncmp(real, trees->items[i], len) == 0 && (real[len] == '\0' || real[len] == '/'))
            return true;
    }
    return false;
}

bool km_exposure_shows(const km_exposure *exposure, const char *folder) {
    return (is_within(&exposure->trees, folder) || is_within(&exposure->seen, folder)) &&
           !is_within(&exposure->hidden, folder);
}

static void go_up(km_buffer *path) {
    const char *text = km_buffer_text(path);
    const char *slash = strrchr(text, '/');
    km_buffer_truncate(path, slash != NULL ? (size_t)(slash - text) : 0);
}

/* Does the way to it touch a tree at any step? A symlink there could be turned anywhere. */
static bool is_exposed(const km_exposure *exposure, const char *path) {
    KM_AUTO(km_buffer_drop) km_buffer real = {0};
    KM_AUTO(km_free_drop) char *way = km_strdup(path);
    km_slice rest = km_slice_of(way);
    for (unsigned links = 0; rest.len > 0;) {
        km_slice name = km_slice_cut(&rest, '/');
        if (km_slice_eq(name, KM_SLICE("..")))
            go_up(&real);
        else if (name.len > 0 && !km_slice_eq(name, KM_SLICE(".")))
            km_buffer_format(&real, "/%.*s", KM_SLICE_ARGS(name));
        if (is_within(&exposure->trees, km_buffer_text(&real)) || links == MAX_LINKS)
            return true;
        char target[PATH_MAX];
        ssize_t len = readlink(km_buffer_text(&real), target, sizeof target);
        if (len <= 0)
            continue;
        char *onward = km_format("%.*s/%.*s", (int)len, target, KM_SLICE_ARGS(rest));
        free(way);
        rest = km_slice_of(way = onward);
        go_up(&real);
        if (target[0] == '/')
            km_buffer_clear(&real);
        links++;
    }
    return false;
}

static void keep_safe_folders(const km_exposure *exposure, const char *list, km_buffer *out) {
    for (km_slice rest = km_slice_of(list != NULL ? list : ""); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *folder = km_slice_dup(km_slice_cut(&rest, ':'));
        if (folder[0] == '/' && !is_exposed(exposure, folder))
            km_buffer_format(out, "%s%s", km_buffer_len(out) > 0 ? ":" : "", folder);
    }
}

char *km_exposure_find_program(const km_exposure *exposure, const char *name) {
    if (name[0] == '/')
        return km_strdup(name);
    KM_AUTO(km_buffer_drop) km_buffer folders = {0};
    keep_safe_folders(exposure, getenv("PATH") != NULL ? getenv("PATH") : SYSTEM_PATH, &folders);
    for (km_slice rest = km_buffer_slice(&folders); rest.len > 0;) {
        km_slice folder = km_slice_cut(&rest, ':');
        char *path = km_format("%.*s/%s", KM_SLICE_ARGS(folder), name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static void add_if_exposed(const km_exposure *exposure, const char *path, km_strings *guarded) {
    if (path != NULL && path[0] == '/' && is_exposed(exposure, path) && !km_strings_has(guarded, path))
        km_strings_add(guarded, km_slice_of(path));
}

/* A word is taken as a path, as a shell would expand a home in it, and as the name of a program. */
static void add_word(const km_exposure *exposure, const char *word, km_strings *guarded) {
    static const char *const homes[] = {"~/", "$HOME/", "${HOME}/"};
    for (size_t i = 0; i < KM_COUNT(homes) && getenv("HOME") != NULL; i++)
        if (strncmp(word, homes[i], strlen(homes[i])) == 0) {
            KM_AUTO(km_free_drop) char *path = km_path_join(getenv("HOME"), word + strlen(homes[i]));
            add_if_exposed(exposure, path, guarded);
        }
    KM_AUTO(km_free_drop) char *path = km_exposure_find_program(exposure, word);
    add_if_exposed(exposure, path, guarded);
}

static void add_words_in(const km_exposure *exposure, const char *text, km_strings *guarded) {
    if (text[0] == '/' && access(text, F_OK) == 0) {
        add_word(exposure, text, guarded);
        return;
    }
    KM_AUTO(km_free_drop) char *copy = km_strdup(text);
    char *rest = NULL;
    for (char *word = strtok_r(copy, SEPARATORS, &rest); word != NULL;
         word = strtok_r(NULL, SEPARATORS, &rest))
        add_word(exposure, word, guarded);
}

static void add_interpreter(const km_exposure *exposure, const char *program, km_strings *guarded) {
    KM_AUTO(km_fd_drop) int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char line[FIRST_LINE_BYTES + 1] = "";
    if (fd < 0 || pread(fd, line, FIRST_LINE_BYTES, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return;
    line[strcspn(line, "\n")] = '\0';
    add_words_in(exposure, line + 2, guarded);
}

static void list_named(const km_exposure *exposure, const km_strings *words, km_strings *guarded) {
    KM_AUTO(km_free_drop) char *program = km_exposure_find_program(exposure, words->items[0]);
    add_if_exposed(exposure, program, guarded);
    if (program != NULL)
        add_interpreter(exposure, program, guarded);
    for (size_t i = 1; i < words->count; i++)
        add_words_in(exposure, words->items[i], guarded);
}

void km_exposure_list_guarded(const km_exposure *exposure, const km_strings *words, km_strings *guarded) {
    list_named(exposure, words, guarded);
    for (char **variable = environ; *variable != NULL; variable++) {
        km_slice value = km_slice_of(*variable);
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_cut(&value, '='));
        if (matches_any(SETTINGS, name, 0) && value.len > 0)
            add_words_in(exposure, value.ptr, guarded);
    }
}

void km_exposure_clean_environment(const km_exposure *exposure, const km_strings *words) {
    KM_AUTO(km_strings_drop) km_strings named = {0};
    list_named(exposure, words, &named);
    if (named.count > 0) /* Python would import from the script's folder, which stays writable */
        setenv("PYTHONSAFEPATH", "1", 1);
    for (km_slice rest = KM_SLICE(SEARCH_PATHS); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
        KM_AUTO(km_buffer_drop) km_buffer kept = {0};
        keep_safe_folders(exposure, getenv(name), &kept);
        if (km_buffer_len(&kept) > 0)
            setenv(name, km_buffer_text(&kept), 1);
        else
            unsetenv(name);
    }
    setenv("PWD", "/", 1);
    unsetenv("OLDPWD");
}

#include "proxy/keeper/exposure.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"

enum { MAX_LINKS = 40, FIRST_LINE_BYTES = 256, SHARED_MODE = S_ISVTX | S_IWOTH };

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

/* A server's policy leaves "~" to each caller, and only one with the server's own home can write there. */
static void add_real(km_strings *trees, const char *path) {
    const char *home = getenv("HOME");
    KM_AUTO(km_free_drop)
    char *in_home = path != NULL && path[0] == '~' && home != NULL ? km_format("%s%s", home, path + 1) : NULL;
    KM_AUTO(km_free_drop) char *real = path != NULL ? realpath(in_home != NULL ? in_home : path, NULL) : NULL;
    if (real != NULL && !km_strings_has(trees, real))
        km_strings_add(trees, km_slice_of(real));
}

static void add_each(km_strings *trees, const km_strings *paths) {
    for (size_t i = 0; i < paths->count; i++)
        add_real(trees, paths->items[i]);
}

/* A grant of "/" leaves these read-only. */
static bool is_in_system_folder(const char *real) {
    return real[0] == '\0' || matches_any(SYSTEM_FOLDERS, real, FNM_LEADING_DIR | FNM_PATHNAME);
}

/* The length of the deepest tree that holds it, or 0. */
static size_t depth_within(const km_strings *trees, const char *real) {
    size_t depth = 0;
    for (size_t i = 0; i < trees->count; i++) {
        size_t len = strlen(trees->items[i]);
        if (len == 1 ? !is_in_system_folder(real)
                     : strncmp(real, trees->items[i], len) == 0 && (real[len] == '\0' || real[len] == '/'))
            depth = KM_MAX(depth, len);
    }
    return depth;
}

static bool is_within(const km_strings *trees, const char *real) {
    return depth_within(trees, real) > 0;
}

static void add_those_within(km_strings *out, const km_strings *paths, const km_strings *trees) {
    for (size_t i = 0; i < paths->count; i++)
        if (is_within(trees, paths->items[i]))
            add_real(out, paths->items[i]);
}

/* In a server's policy "~" is each caller's home, and the server's own user may be one of them. */
static void add_granted(km_strings *trees, const km_strings *paths) {
    KM_AUTO(km_free_drop) char *home = km_home_find();
    for (size_t i = 0; i < paths->count; i++) {
        KM_AUTO(km_free_drop) char *path = km_home_expand(home, paths->items[i]);
        add_real(trees, path);
    }
}

static void add_scope(km_exposure *exposure, const km_task *scope, bool is_first) {
    char *home = scope->files.home;
    add_granted(&exposure->trees, &(km_strings){&home, home != NULL});
    add_granted(&exposure->trees, &scope->files.write);
    add_granted(&exposure->seen, &scope->files.read);
    KM_AUTO(km_strings_drop) km_strings own = {0};
    KM_AUTO(km_strings_drop) km_strings so_far = exposure->hidden;
    add_each(&own, &scope->files.hide);
    exposure->hidden = (km_strings){0};
    add_those_within(&exposure->hidden, &own, is_first ? &own : &so_far);
    add_those_within(&exposure->hidden, &so_far, &own);
}

void km_exposure_survey(const km_policy *policy, bool is_shared, km_exposure *out) {
    out->has_unknown_trees = is_shared;
    if (!is_shared)
        add_real(&out->trees, ".");
    add_real(&out->seen, "/etc");
    add_real(&out->seen, "/usr");
    for (const km_task *each = policy->tasks; each < policy->tasks + policy->task_count; each++) {
        add_scope(out, each, each == policy->tasks);
        for (size_t i = 0; i < each->tool_count; i++)
            add_scope(out, &each->tools[i], false);
    }
}

void km_exposure_drop(km_exposure *exposure) {
    km_strings_drop(&exposure->trees);
    km_strings_drop(&exposure->seen);
    km_strings_drop(&exposure->hidden);
}

bool km_exposure_shows(const km_exposure *exposure, const char *real) {
    size_t hidden = depth_within(&exposure->hidden, real);
    return depth_within(&exposure->trees, real) > hidden || depth_within(&exposure->seen, real) > hidden;
}

static void go_up(km_buffer *path) {
    const char *text = km_buffer_text(path);
    const char *slash = strrchr(text, '/');
    km_buffer_truncate(path, slash != NULL ? (size_t)(slash - text) : 0);
}

bool km_exposure_reaches(const km_exposure *exposure, const char *path) {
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
        if (folder[0] == '/' && !km_exposure_reaches(exposure, folder))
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

static void add_path(const char *path, km_strings *named) {
    if (path != NULL && !km_strings_has(named, path))
        km_strings_add(named, km_slice_of(path));
}

/* A word is taken as a path, as a shell would expand a home in it, or as the name of a program. */
static char *path_of_word(const km_exposure *exposure, km_slice text) {
    static const char *const homes[] = {"~/", "$HOME/", "${HOME}/"};
    KM_AUTO(km_free_drop) char *word = km_slice_dup(text);
    const char *home = getenv("HOME");
    for (size_t i = 0; i < KM_COUNT(homes) && home != NULL && home[0] == '/'; i++)
        if (strncmp(word, homes[i], strlen(homes[i])) == 0)
            return km_path_join(home, word + strlen(homes[i]));
    return km_exposure_find_program(exposure, word);
}

/* A folder's name may hold a separator, so a path is read on, word by word, in case it leads into a tree. */
static void add_word_at(const km_exposure *exposure, const char *text, km_strings *named) {
    size_t first_len = strcspn(text, SEPARATORS);
    for (size_t len = first_len; len < PATH_MAX; len += 1 + strcspn(text + len + 1, SEPARATORS)) {
        KM_AUTO(km_free_drop) char *path = path_of_word(exposure, (km_slice){text, len});
        bool is_in_tree = path != NULL && km_exposure_reaches(exposure, path);
        if (len == first_len || is_in_tree)
            add_path(path, named);
        if (is_in_tree || text[len] == '\0' || memchr(text, '/', first_len) == NULL)
            return;
    }
}

static void add_words_in(const km_exposure *exposure, const char *text, km_strings *named) {
    if (text[0] == '/' && access(text, F_OK) == 0) {
        add_path(text, named);
        return;
    }
    for (; *(text += strspn(text, SEPARATORS)) != '\0'; text += strcspn(text, SEPARATORS))
        add_word_at(exposure, text, named);
}

static void add_interpreter(const km_exposure *exposure, const char *program, km_strings *named) {
    KM_AUTO(km_fd_drop) int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char line[FIRST_LINE_BYTES + 1] = "";
    if (fd < 0 || pread(fd, line, FIRST_LINE_BYTES, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return;
    line[strcspn(line, "\n")] = '\0';
    add_words_in(exposure, line + 2, named);
}

static void list_in_command(const km_exposure *exposure, const km_strings *words, km_strings *named) {
    KM_AUTO(km_free_drop) char *program = km_exposure_find_program(exposure, words->items[0]);
    add_path(program, named);
    if (program != NULL)
        add_interpreter(exposure, program, named);
    for (size_t i = 1; i < words->count; i++)
        add_words_in(exposure, words->items[i], named);
}

static void list_in_variables(const km_exposure *exposure, const char *patterns, int flags,
                              km_strings *named) {
    for (char **variable = environ; *variable != NULL; variable++) {
        km_slice value = km_slice_of(*variable);
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_cut(&value, '='));
        if (matches_any(patterns, name, flags) && value.len > 0)
            add_words_in(exposure, value.ptr, named);
    }
}

void km_exposure_list_named(const km_exposure *exposure, const km_strings *words, km_strings *named) {
    list_in_command(exposure, words, named);
    list_in_variables(exposure, SETTINGS, 0, named);
}

void km_exposure_list_steering(const km_exposure *exposure, const km_strings *words, const char *patterns,
                               km_strings *named) {
    list_in_command(exposure, words, named);
    list_in_variables(exposure, patterns, FNM_CASEFOLD, named);
}

/* Wherever a search of PATH would find a planted one first. */
static void add_earlier_places(const km_exposure *exposure, const char *name, km_strings *guarded) {
    KM_AUTO(km_free_drop) char *program = km_exposure_find_program(exposure, name);
    KM_AUTO(km_buffer_drop) km_buffer folders = {0};
    keep_safe_folders(exposure, getenv("PATH"), &folders);
    for (km_slice rest = km_buffer_slice(&folders); name[0] != '/' && rest.len > 0;) {
        km_slice folder = km_slice_cut(&rest, ':');
        KM_AUTO(km_free_drop) char *path = km_format("%.*s/%s", KM_SLICE_ARGS(folder), name);
        if (program != NULL && strcmp(path, program) == 0)
            return;
        add_path(path, guarded);
    }
}

/* As in `cut -d /` or `cd /tmp`. No command can rely on all that is in these, and to guard one would stop
 * every tenant who works beneath it. */
static bool is_everyones_folder(const char *path) {
    struct stat status;
    struct stat root;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           ((status.st_mode & SHARED_MODE) == SHARED_MODE ||
            (stat("/", &root) == 0 && km_is_same_file(&status, &root)));
}

void km_exposure_list_guarded(const km_exposure *exposure, const km_strings *words, km_strings *guarded) {
    KM_AUTO(km_strings_drop) km_strings named = {0};
    km_exposure_list_named(exposure, words, &named);
    for (size_t i = 0; i < named.count; i++)
        if (km_exposure_reaches(exposure, named.items[i]) ||
            (exposure->has_unknown_trees && !is_everyones_folder(named.items[i])))
            add_path(named.items[i], guarded);
    if (exposure->has_unknown_trees)
        add_earlier_places(exposure, words->items[0], guarded);
}

void km_exposure_clean_environment(const km_exposure *exposure, const km_strings *words) {
    KM_AUTO(km_strings_drop) km_strings named = {0};
    list_in_command(exposure, words, &named);
    for (size_t i = 0; i < named.count; i++)
        if (km_exposure_reaches(exposure, named.items[i])) /* Python would import from beside the script */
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

#include "sandbox/gate/loader.h"

#include "base/memory.h"
#include "sandbox/files/path.h"

typedef struct {
    const char *name, *separators;
    bool lists_folders;
} variable;

static const variable known_variables[] = {
    {"LD_PRELOAD", ": ", false},
    {"LD_AUDIT", ":", false},
    {"LD_LIBRARY_PATH", ":;", true},
    {"GCONV_PATH", ":", true},
};

static bool is_library_name(const char *name) {
    return km_slice_ends(km_slice_of(name), KM_SLICE(".so")) || strstr(name, ".so.") != NULL;
}

/* The name will do: the sandbox can choose one only where any code that it writes may run anyway. */
bool km_loader_is_at(const char *path) {
    return is_library_name(km_path_name(path));
}

static const variable *variable_of(const char *entry) {
    for (size_t i = 0; i < KM_COUNT(known_variables); i++) {
        size_t len = strlen(known_variables[i].name);
        if (strncmp(entry, known_variables[i].name, len) == 0 && entry[len] == '=' && entry[len + 1] != '\0')
            return &known_variables[i];
    }
    return NULL;
}

void km_loader_variables(const km_strings *environment, km_strings *out) {
    for (size_t i = 0; i < environment->count; i++)
        if (variable_of(environment->items[i]) != NULL)
            km_strings_add(out, km_slice_of(environment->items[i]));
}

/* The loader expands $ORIGIN and the like, and musl's splits at any white space. A relative path would
 * follow the program to its next working directory. */
static bool is_safe_place(const km_catalogue *catalogue, km_viewpoint *from, const char *place) {
    if (strpbrk(place, "$\t\n\v\f\r") != NULL)
        return false;
    KM_AUTO(km_found_drop) km_found found = km_walk(from, place[0] != '\0' ? place : ".");
    if (!km_found_is_writable(from, &found))
        return found.is_fixed && place[0] == '/';
    KM_AUTO(km_free_drop) char *path = km_found_path(&found);
    return km_folders_hold(&catalogue->open_folders, path);
}

/* A bare name is looked for in the library folders, of which one could be /dev, with its `stdin`. */
static bool is_safe(const km_catalogue *catalogue, km_viewpoint *from, const variable *kind,
                    const char *item) {
    if (kind->lists_folders || strchr(item, '/') != NULL)
        return is_safe_place(catalogue, from, item);
    return item[0] == '\0' || (is_library_name(item) && strpbrk(item, "$\t\n\v\f\r") == NULL);
}

char *km_loader_refusal(const km_catalogue *catalogue, km_viewpoint *from, const km_strings *variables) {
    for (size_t i = 0; i < variables->count; i++) {
        const variable *kind = variable_of(variables->items[i]);
        for (const char *at = strchr(variables->items[i], '='); *at != '\0';) {
            size_t len = strcspn(++at, kind->separators);
            KM_AUTO(km_free_drop) char *item = km_slice_dup((km_slice){at, len});
            if (!is_safe(catalogue, from, kind, item))
                return km_format(
                    "%s has %.200s, where the sandbox could put code of its own; name a read-only place by "
                    "its whole path, or allow that folder with {run: {under: DIR}}",
                    kind->name, len > 0 ? item : "an empty entry, which means the working directory");
            at += len;
        }
    }
    return NULL;
}

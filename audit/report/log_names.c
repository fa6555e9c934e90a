#include "audit/report/log_names.h"

#include <sys/stat.h>

#include "audit/report/shelf.h"

bool km_log_name_is_suffix(const char *suffix) {
    return (suffix[0] == '.' || suffix[0] == '-') && suffix[1] >= '0' && suffix[1] <= '9' &&
           suffix[strspn(suffix, "0123456789.-TZ")] == '\0';
}

size_t km_log_name_stem(const char *name) {
    size_t len = strlen(name), suffix = strlen(".20261225T093001.250Z");
    return len > suffix && km_log_name_is_suffix(name + len - suffix) && name[len - 1] == 'Z' ? len - suffix
                                                                                              : 0;
}

static bool was_rotated_before(const char *path, const char *other) {
    size_t stem = km_log_name_stem(path);
    return stem > 0 && strncmp(path, other, stem) == 0 &&
           (other[stem] == '\0' || (km_log_name_stem(other) == stem && strcmp(path, other) < 0));
}

static void add_file(km_strings *paths, const char *path) {
    size_t place = 0;
    while (place < paths->count && !was_rotated_before(path, paths->items[place]))
        place++;
    km_strings_add(paths, km_slice_of(path));
    char *added = paths->items[paths->count - 1];
    memmove(paths->items + place + 1, paths->items + place, (paths->count - 1 - place) * sizeof(char *));
    paths->items[place] = added;
}

static KM_RESULT add_folder(km_strings *paths, const char *folder, km_error *err) {
    KM_AUTO(km_shelf_drop) km_shelf *shelf = km_shelf_new();
    KM_TRY(km_shelf_add(shelf, KM_PLACE_GIVEN, folder, err));
    km_shelf_scan(shelf);
    km_shelf_list(shelf, paths);
    return km_shelf_describe(shelf).has_failures ? km_fail(err, KM_E_SYSTEM, "cannot read all of %s", folder)
                                                 : KM_OK;
}

KM_RESULT km_log_names_order(const km_strings *given, km_strings *out, km_error *err) {
    for (size_t i = 0; i < given->count; i++) {
        struct stat status;
        if (stat(given->items[i], &status) == 0 && S_ISDIR(status.st_mode))
            KM_TRY(add_folder(out, given->items[i], err));
        else
            add_file(out, given->items[i]);
    }
    return KM_OK;
}

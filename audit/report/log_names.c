#include "audit/report/log_names.h"

#include <fnmatch.h>

#include "base/memory.h"

#define DAY_FILE "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].jsonl"

bool km_log_name_is_suffix(const char *suffix) {
    return (suffix[0] == '.' || suffix[0] == '-') && suffix[1] >= '0' && suffix[1] <= '9' &&
           suffix[strspn(suffix, "0123456789.-TZ")] == '\0';
}

size_t km_log_name_stem(const char *name) {
    size_t len = strlen(name), suffix = strlen(".20261225T093001.250Z");
    return len > suffix && km_log_name_is_suffix(name + len - suffix) && name[len - 1] == 'Z' ? len - suffix
                                                                                              : 0;
}

static km_slice unrotated(const char *path) {
    size_t stem = km_log_name_stem(path);
    return stem > 0 ? (km_slice){path, stem} : km_slice_of(path);
}

int km_log_name_compare(const char *a, const char *b) {
    size_t a_len = unrotated(a).len, b_len = unrotated(b).len;
    int order = strncmp(a, b, KM_MIN(a_len, b_len));
    if (order != 0 || a_len != b_len)
        return order != 0 ? order : a_len < b_len ? -1 : 1;
    bool is_a_live = a[a_len] == '\0', is_b_live = b[b_len] == '\0';
    return is_a_live != is_b_live ? is_a_live - is_b_live : strcmp(a, b);
}

bool km_log_name_is_of_day(const char *path) {
    KM_AUTO(km_free_drop) char *name = km_slice_dup(unrotated(basename(path)));
    return fnmatch(DAY_FILE, name, 0) == 0;
}

static km_slice folder_of(const char *path) {
    return (km_slice){path, (size_t)(basename(path) - path)};
}

bool km_log_names_are_one_series(const char *a, const char *b) {
    return km_slice_eq(unrotated(a), unrotated(b)) ||
           (km_slice_eq(folder_of(a), folder_of(b)) && km_log_name_is_of_day(a) && km_log_name_is_of_day(b));
}

static bool was_rotated_before(const char *path, const char *other) {
    return km_slice_eq(unrotated(path), unrotated(other)) && km_log_name_compare(path, other) < 0;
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

km_strings km_log_names_order(const km_strings *given) {
    km_strings paths = {0};
    for (size_t i = 0; i < given->count; i++)
        add_file(&paths, given->items[i]);
    return paths;
}

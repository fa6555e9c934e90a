#include "proxy/wishes.h"

#include <stdlib.h>

#include "base/control/message.h"
#include "proxy/record.h"

enum { MAX_ENTRIES = 1000 }; /* the lists are compared with each other */

static KM_RESULT malformed(km_error *err) {
    return km_fail(err, KM_E_CONTROL, "open has a member of the wrong type, or a cap that is unknown");
}

static uint64_t limit_of(const km_caps *caps, km_cap cap) {
    return caps->is_named[cap] ? caps->values[cap] : cap == KM_CAP_LOG ? KM_DEFAULT_LOG_CAP : UINT64_MAX;
}

static KM_RESULT check_cap(const km_task *task, km_cap cap, uint64_t wanted, km_error *err) {
    uint64_t limit = limit_of(&task->caps, cap);
    if (wanted <= limit)
        return KM_OK;
    return km_fail(err, KM_E_CALLER_NOT_ALLOWED,
                   "--cap %s=%s is above the %s of %s, which a caller can only lower", km_cap_name(cap),
                   km_cap_format(cap, wanted).text, km_cap_format(cap, limit).text, task->title);
}

static KM_RESULT read_caps(const json_t *named, const km_task *task, km_caps *out, km_error *err) {
    size_t known = 0;
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++) {
        out->is_named[cap] = km_json_to_count(json_object_get(named, km_cap_name(cap)), &out->values[cap]);
        known += out->is_named[cap];
        if (out->is_named[cap])
            KM_TRY(check_cap(task, cap, out->values[cap], err));
    }
    return known == json_object_size(named) && (named == NULL || json_is_object(named)) ? KM_OK
                                                                                        : malformed(err);
}

static bool read_text(const json_t *value, char **out) {
    *out = km_json_to_string(value);
    return value == NULL || *out != NULL;
}

static KM_RESULT read_list(const json_t *object, const char *name, km_strings *out, km_error *err) {
    const json_t *list = json_object_get(object, name);
    if (json_array_size(list) > MAX_ENTRIES)
        return km_fail(err, KM_E_USAGE, "a caller may add at most %d entries to '%s'", MAX_ENTRIES, name);
    return km_json_to_strings(list, out) ? KM_OK : malformed(err);
}

static KM_RESULT read_files(const json_t *files, const km_task *task, km_files_scope *out, km_error *err) {
    if ((files != NULL && !json_is_object(files)) || !read_text(json_object_get(files, "home"), &out->home))
        return malformed(err);
    KM_TRY(read_list(files, "read", &out->read, err));
    KM_TRY(read_list(files, "write", &out->write, err));
    for (size_t i = 0; i < out->write.count; i++)
        if (km_strings_has(&task->files.read, out->write.items[i]))
            return km_fail(err, KM_E_CALLER_NOT_ALLOWED, "--write: %s has %s read-only", task->title,
                           out->write.items[i]);
    return KM_OK;
}

KM_RESULT km_wishes_read(const json_t *request, const km_task *task, km_wishes *out, km_error *err) {
    KM_TRY(read_list(request, "pass", &out->pass, err));
    if (!read_text(json_object_get(request, "folder"), &out->folder))
        return malformed(err);
    KM_TRY(read_caps(json_object_get(request, "caps"), task, &out->caps, err));
    return read_files(json_object_get(request, "files"), task, &out->files, err);
}

void km_wishes_drop(km_wishes *wishes) {
    km_strings_drop(&wishes->files.read);
    km_strings_drop(&wishes->files.write);
    km_strings_drop(&wishes->pass);
    free(wishes->files.home);
    free(wishes->folder);
    *wishes = (km_wishes){0};
}

km_caps km_wishes_lower(const km_wishes *wishes, const km_caps *caps) {
    km_caps lowest = *caps;
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        if (wishes->caps.is_named[cap] && wishes->caps.values[cap] <= limit_of(caps, cap)) {
            lowest.is_named[cap] = true;
            lowest.values[cap] = wishes->caps.values[cap];
        }
    return lowest;
}

const char *km_wishes_home(const km_wishes *wishes, const km_task *task) {
    return wishes->files.home != NULL ? wishes->files.home : task->files.home;
}

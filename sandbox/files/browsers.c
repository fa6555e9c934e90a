#include "sandbox/files/browsers.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/control/message.h"
#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/graft.h"
#include "sandbox/files/path.h"

#define SETTING "CACertificates"
/* Of the files that have a setting, the one whose name sorts last decides it. */
#define OWN_POLICY "~keymoat.json"

enum { MAX_MISSING_FOLDERS = 4 };

static const struct {
    const char *sign, *policies;
} browsers[] = {{"/etc/chromium", "/etc/chromium/policies/managed"},
                {"/usr/bin/google-chrome", "/etc/opt/chrome/policies/managed"}};

/* NULL if it has no such setting; JSON's null if it may have, but in a looser JSON than jansson reads. */
static json_t *read_setting(const char *folder, const char *name) {
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, name);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_error unused;
    if (km_failed(km_file_read(path, "a browser's policy", KM_MIB(16), &text, &unused)) ||
        !km_slice_contains(km_buffer_slice(&text), KM_SLICE("\"" SETTING "\"")))
        return NULL;
    KM_AUTO(km_json_drop) json_t *policy = json_loads(km_buffer_text(&text), 0, NULL);
    return policy != NULL ? json_incref(json_object_get(policy, SETTING)) : json_null();
}

/* What the host's own files make of the setting, which ours is about to override. */
static json_t *host_certificates(const char *folder) {
    struct dirent **entries = NULL;
    json_t *found = NULL;
    for (int i = scandir(folder, &entries, NULL, alphasort); i-- > 0; free(entries[i]))
        if (found == NULL)
            found = read_setting(folder, entries[i]->d_name);
    free((void *)entries);
    return found != NULL ? found : km_must(json_array());
}

static json_t *base64_in(km_slice pem) {
    KM_AUTO(km_buffer_drop) km_buffer digits = {0};
    while (pem.len > 0) {
        km_slice line = km_slice_cut(&pem, '\n');
        if (!km_slice_starts(line, KM_SLICE("-----")))
            km_buffer_add(&digits, line);
    }
    return km_json_from_bytes(km_buffer_slice(&digits));
}

static KM_RESULT write_policy(const char *folder, km_slice ca_pem, km_error *err) {
    KM_AUTO(km_json_drop) json_t *certificates = host_certificates(folder);
    if (!json_is_array(certificates)) /* what can't be carried over must not be overridden */
        return KM_OK;
    if (json_array_append_new(certificates, base64_in(ca_pem)) < 0)
        km_out_of_memory();
    KM_AUTO(km_json_drop) json_t *policy = km_must(json_pack("{s:O}", SETTING, certificates));
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_message_encode(policy, &text);
    KM_AUTO(km_free_drop) char *path = km_path_join(folder, OWN_POLICY);
    KM_TRY(km_graft_make_room(path, false, err));
    return km_graft_write(folder, OWN_POLICY, km_buffer_slice(&text), err);
}

static bool can_be_added_to(const char *folder) {
    struct stat status;
    return km_path_is_within(folder, "/etc") && stat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
           access(folder, R_OK | X_OK) == 0;
}

/* Symlinks are followed, as browsers often share their policies by one. A folder that is closed to the
 * sandbox, or lies outside /etc, is left as it is. */
static KM_RESULT place_policy(const char *policies, km_slice ca_pem, km_error *err) {
    for (int made = 0; made <= MAX_MISSING_FOLDERS; made++) {
        KM_AUTO(km_trail_drop) km_trail trail = km_trail_follow(policies);
        if (trail.failure == 0)
            return can_be_added_to(trail.end) ? write_policy(trail.end, ca_pem, err) : KM_OK;
        KM_AUTO(km_free_drop) char *parent = km_path_parent(trail.end);
        if (trail.failure != ENOENT || !can_be_added_to(parent))
            break;
        KM_TRY(km_graft_make_room(trail.end, true, err));
    }
    return KM_OK;
}

KM_RESULT km_browsers_trust(km_slice ca_pem, km_error *err) {
    struct stat status;
    for (size_t i = 0; i < KM_COUNT(browsers); i++)
        if (lstat(browsers[i].sign, &status) == 0)
            KM_TRY(place_policy(browsers[i].policies, ca_pem, err));
    return KM_OK;
}

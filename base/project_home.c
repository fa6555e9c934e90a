#include "base/project_home.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

enum { MAX_LABEL_BYTES = 40, HASH_BYTES = 16 };

bool km_is_project_home(const char *home) {
    return home != NULL && km_slice_starts(km_slice_of(home), KM_SLICE(KM_PROJECT_HOME_MARK));
}

/* The project's name only helps a person to find the folder. */
static void add_folder_name(const char *project, km_buffer *out) {
    const char *slash = strrchr(project, '/');
    km_slice label = km_slice_take(km_slice_of(slash != NULL ? slash + 1 : project), MAX_LABEL_BYTES);
    for (size_t i = 0; i < label.len; i++) {
        char c = km_ascii_lower(label.ptr[i]);
        bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
        km_buffer_add(out, is_plain ? (km_slice){&c, 1} : KM_SLICE("_"));
    }
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!EVP_Digest(project, strlen(project), digest, NULL, EVP_sha256(), NULL))
        km_out_of_memory();
    km_buffer_add_byte(out, '-');
    km_text_add_hex(out, (km_slice){(const char *)digest, HASH_BYTES});
}

char *km_project_home_find(const char *user_home, const char *marked) {
    const char *state = getenv("XDG_STATE_HOME");
    bool is_moved = state != NULL && state[0] == '/';
    KM_AUTO(km_free_drop) char *project = getcwd(NULL, 0);
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_buffer_format(&path, "%s%s/keymoat-homes/%s/", is_moved ? state : user_home,
                     is_moved ? "" : "/.local/state", marked + strlen(KM_PROJECT_HOME_MARK));
    add_folder_name(project != NULL ? project : "", &path); /* with none, the launch fails by itself */
    return km_slice_dup(km_buffer_slice(&path));
}

#include "cli/places.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "ca/roots.h"

/* A relative value is ignored, as the XDG specification asks: it would let the working directory choose. */
static const char *absolute_variable(const char *name) {
    const char *value = getenv(name);
    return value != NULL && value[0] == '/' ? value : NULL;
}

static char *xdg_folder(const char *variable, const char *under_home) {
    const char *base = absolute_variable(variable);
    if (base != NULL)
        return km_path_join(base, "keymoat");
    KM_AUTO(km_free_drop) char *home = km_home_find();
    return home != NULL ? km_path_join(home, under_home) : NULL;
}

char *km_place_config_folder(void) {
    return xdg_folder("XDG_CONFIG_HOME", ".config/keymoat");
}

char *km_place_state_folder(void) {
    return xdg_folder("XDG_STATE_HOME", ".local/state/keymoat");
}

char *km_place_absolute(const char *path) {
    if (path[0] == '/')
        return km_strdup(path);
    KM_AUTO(km_free_drop) char *folder = getcwd(NULL, 0);
    return folder != NULL ? km_path_join(folder, path) : NULL;
}

char *km_place_roots(void) {
    const char *path = getenv("SSL_CERT_FILE");
    if (path == NULL || path[0] == '\0')
        path = km_roots_system_path();
    return path != NULL ? km_place_absolute(path) : NULL;
}

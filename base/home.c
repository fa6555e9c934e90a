#include "base/home.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/project_home.h"

char *km_home_find(void) {
    const char *home = getenv("HOME");
    if (home != NULL && home[0] == '/')
        return km_strdup(home);
    const struct passwd *user = getpwuid(geteuid());
    return user != NULL && user->pw_dir[0] == '/' ? km_strdup(user->pw_dir) : NULL;
}

char *km_home_expand(const char *home, const char *path) {
    if (km_is_project_home(path) && home != NULL)
        return km_project_home_find(home, path);
    return path[0] == '~' && home != NULL ? km_format("%s%s", home, path + 1) : km_strdup(path);
}

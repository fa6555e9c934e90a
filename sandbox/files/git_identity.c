#include "sandbox/files/git_identity.h"

#include <unistd.h>

#include "base/memory.h"
#include "sandbox/environment.h"

static const struct {
    const char *name, *author_variable, *committer_variable, *last_resort;
} parts[] = {{"name", "GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", NULL},
             {"email", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL", "EMAIL"}};

static const char *either(const char *first, const char *second) {
    return first != NULL ? first : second;
}

static const char *users_setting(const km_git_settings *settings, const char *section, const char *name) {
    KM_AUTO(km_free_drop) char *key = km_format("%s.%s", section, name);
    const char *value = NULL;
    for (const km_git_setting *each = settings->items; each < settings->items + settings->count; each++)
        if (strcmp(each->key, key) == 0 && strcmp(each->scope, "global") == 0)
            value = each->value;
    return value;
}

static void write_setting(km_buffer *out, const char *section, const char *name, const char *value) {
    km_buffer_format(out, "[%s]\n\t%s = \"", section, name);
    for (; *value != '\0'; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            km_buffer_add_byte(out, '\\');
        km_buffer_add_byte(out, (char)(*value == '\n' ? 'n' : *value));
    }
    km_buffer_add_text(out, "\"\n");
}

/* `committer` would outrank a repository's `user`, so it is written only where it differs. */
void km_git_identity_write(const km_git_settings *settings, const km_strings *host_variables,
                           km_buffer *out) {
    write_setting(out, "include", "path", "/etc/gitconfig");
    /* Root's sandbox sees other owners than the index notes. Git would take each file for changed, and fail
     * to write a read-only one anew. */
    if (geteuid() == 0)
        write_setting(out, "core", "checkStat", "minimal");
    for (size_t i = 0; i < KM_COUNT(parts); i++) {
        const char *name = parts[i].name;
        const char *user = users_setting(settings, "user", name);
        if (user == NULL && parts[i].last_resort != NULL)
            user = km_environment_get(host_variables, parts[i].last_resort);
        const char *author = either(km_environment_get(host_variables, parts[i].author_variable),
                                    either(users_setting(settings, "author", name), user));
        const char *committer = either(km_environment_get(host_variables, parts[i].committer_variable),
                                       users_setting(settings, "committer", name));
        if (author != NULL)
            write_setting(out, "user", name, author);
        if (committer != NULL && (author == NULL || strcmp(author, committer) != 0))
            write_setting(out, "committer", name, committer);
    }
}

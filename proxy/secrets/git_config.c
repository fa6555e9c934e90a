#include "proxy/secrets/git_config.h"

#include "base/memory.h"
#include "proxy/secrets/base64.h"
#include "rules/host_pattern.h"

#define VARIABLE "GIT_CONFIG_PARAMETERS"

/* Both forges take any name with a personal token. GitHub wants its own for an app's, GitLab for OAuth's. */
static const char *user_for(const km_key *key, const km_host_pattern *host) {
    if (km_slice_contains(host->name, KM_SLICE("github")))
        return "x-access-token";
    bool is_oauth = key->spec->type == KM_SECRET_OAUTH2 || km_slice_contains(host->name, KM_SLICE("gitlab"));
    return is_oauth ? "oauth2" : "x-access-token";
}

/* A header, since git starts any credential helper through a shell, which the command gate may refuse. Where
 * two secrets name a host, the first has it. No host or fake holds a quote. */
static void add_credential(const char *scheme, const char *authority, km_slice pair, km_buffer *out) {
    KM_AUTO(km_free_drop) char *setting = km_format(" 'http.%s://%s/.extraHeader=", scheme, authority);
    if (km_slice_contains(km_buffer_slice(out), km_slice_of(setting)))
        return;
    km_buffer_format(out, "%sAuthorization: Basic ", setting);
    km_base64_encode(pair, out);
    km_buffer_add_byte(out, '\'');
}

/* Each ends where the host does, so that no longer name matches. */
static void add_rewrites(const char *authority, km_slice name, km_buffer *out) {
    static const struct {
        const char *before, *after;
    } spellings[] = {{"git@", ":"},   {"git@", ":/"},         {"ssh://git@", "/"},
                     {"ssh://", "/"}, {"ssh://git@", ":22/"}, {"git+ssh://git@", "/"}};
    for (size_t i = 0; i < KM_COUNT(spellings); i++)
        km_buffer_format(out, " 'url.https://%s/.insteadOf=%s%.*s%s'", authority, spellings[i].before,
                         KM_SLICE_ARGS(name), spellings[i].after);
}

static void add_host(const km_key *key, const km_host_pattern *host, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer authority = {0};
    bool is_ipv6 = km_slice_has(host->name, ':');
    km_buffer_format(&authority, "%s%.*s%s",
                     host->covers_subdomains ? "*."
                     : is_ipv6               ? "["
                                             : "",
                     KM_SLICE_ARGS(host->name), is_ipv6 ? "]" : "");
    size_t name_len = km_buffer_len(&authority);
    if (host->port != 0)
        km_buffer_format(&authority, ":%u", host->port);
    const char *text = km_buffer_text(&authority);

    KM_AUTO(km_buffer_drop) km_buffer pair = {0};
    km_buffer_format(&pair, "%s:%s", user_for(key, host), key->fake.ptr);
    add_credential("https", text, km_buffer_slice(&pair), out);
    if (key->spec->allows_plaintext)
        add_credential("http", text, km_buffer_slice(&pair), out);
    if (!host->covers_subdomains) /* git rewrites by prefix alone */
        add_rewrites(text, (km_slice){text, name_len}, out);
}

void km_git_config_add(const km_task *task, const km_keyring *keyring, km_strings *variables) {
    KM_AUTO(km_buffer_drop) km_buffer settings = {0};
    for (size_t i = 0; i < keyring->count; i++) {
        const km_key *key = keyring->keys[i];
        for (size_t j = 0; key->spec->is_for_git && key->variable != NULL && j < key->spec->host_count; j++)
            add_host(key, &key->spec->hosts[j], &settings);
    }
    if (km_buffer_len(&settings) == 0)
        return;
    for (size_t i = 0; i < task->env_set_count; i++)
        if (strcmp(task->env_set[i].name, VARIABLE) == 0)
            km_buffer_format(&settings, " %s", task->env_set[i].value);
    km_strings_adopt(variables, km_format(VARIABLE "=%s", km_buffer_text(&settings) + 1));
}

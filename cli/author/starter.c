#include "cli/author/starter.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/author/yaml_text.h"
#include "cli/places.h"
#include "cli/policy_source.h"
#include "rules/host_pattern.h"
#include "rules/presets/presets.h"

enum { MAX_SUGGESTED_KEYS = 8 };
#define UNKNOWN_HOST "api.example.com"

/* Services that have no preset. */
static const struct {
    const char *variable, *host;
} known_keys[] = {
    {"DEEPSEEK_API_KEY", "api.deepseek.com"}, {"GROQ_API_KEY", "api.groq.com"},
    {"MISTRAL_API_KEY", "api.mistral.ai"},    {"OPENROUTER_API_KEY", "openrouter.ai"},
    {"STRIPE_SECRET_KEY", "api.stripe.com"},  {"XAI_API_KEY", "api.x.ai"},
};

/* With one of these set, the preset's variable may well hold another service's key. */
static const struct {
    const char *preset, *variables;
} redirections[] = {
    {"anthropic", "ANTHROPIC_BASE_URL"},
    {"claude-code", "ANTHROPIC_BASE_URL"},
    {"openai", "OPENAI_BASE_URL OPENAI_API_BASE"},
    {"gemini", "GOOGLE_GEMINI_BASE_URL"},
    {"github", "GH_HOST"},
    {"huggingface", "HF_ENDPOINT"},
};

/* The lines under each key. */
typedef struct {
    const km_clues *clues;
    km_buffer definitions, use, secrets, allow;
    km_strings taken; /* the variables that have been dealt with */
    size_t suggested_count;
} starter;

static void starter_drop(starter *self) {
    km_buffer_drop(&self->definitions);
    km_buffer_drop(&self->use);
    km_buffer_drop(&self->secrets);
    km_buffer_drop(&self->allow);
    km_strings_drop(&self->taken);
}

static const char *first_of(const km_strings *keys, const km_preset *preset, const km_strings *but) {
    for (size_t i = 0; i < keys->count; i++)
        if (km_slice_has_word(km_slice_of(preset->variables), km_slice_of(keys->items[i])) &&
            !km_strings_has(but, keys->items[i]))
            return keys->items[i];
    return NULL;
}

/* Why it can't simply be used, to be freed; or NULL. A package client may be missing, or fail. */
static char *find_obstacle(const km_preset *preset) {
    for (size_t i = 0; i < KM_COUNT(redirections); i++)
        for (km_slice rest = km_slice_of(redirections[i].variables); rest.len > 0;) {
            KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
            const char *value = getenv(name);
            if (strcmp(redirections[i].preset, preset->name) == 0 && value != NULL && value[0] != '\0')
                return km_format("with %s, a key may be for another host", name);
        }
    KM_AUTO(km_free_drop) char *trial = km_format("{version: 1, tasks: {default: {use: %s}}}", preset->name);
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_error err;
    if (km_failed(km_policy_parse_text(&(km_arguments){0}, km_slice_of(trial), &policy, &err)))
        return km_format("'keymoat presets %s' fails here", preset->name);
    return NULL;
}

static void add_preset(starter *self, const km_preset *preset) {
    const char *key = first_of(&self->clues->set_keys, preset, &self->taken);
    const char *file = km_clues_cause(self->clues, preset->name);
    if (key == NULL && file == NULL && first_of(&self->clues->dotenv_keys, preset, &self->taken) != NULL)
        file = ".env";
    if (key == NULL && file == NULL)
        return;
    KM_AUTO(km_free_drop)
    char *obstacle =
        key == NULL && preset->needs_key ? km_strdup("it needs a key or a login") : find_obstacle(preset);
    km_buffer_format(&self->use, "      %s- %s # %s%s%s%s%s\n", obstacle != NULL ? "# " : "", preset->name,
                     key != NULL ? "" : "for ", key != NULL ? key : file, key != NULL ? " is set" : "",
                     obstacle != NULL ? ", but " : "", obstacle != NULL ? obstacle : "");
    while (obstacle == NULL && (key = first_of(&self->clues->set_keys, preset, &self->taken)) != NULL)
        km_strings_add(&self->taken, km_slice_of(key));
}

/* The hosts that the first preset with this variable gives it, as the inside of a list. */
static bool add_hosts_of_preset(const char *variable, km_buffer *out) {
    for (const km_preset *preset = km_presets; preset < km_presets + KM_PRESET_COUNT; preset++) {
        KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
        km_policy_file file = {km_slice_of(preset->source), preset->name, "/", "/"};
        km_error err;
        if (!km_slice_has_word(km_slice_of(preset->variables), km_slice_of(variable)) ||
            km_failed(km_policy_parse(&file, NULL, &policy, &err)))
            continue;
        for (const km_secret_spec *each = policy->secrets; each < policy->secrets + policy->secret_count;
             each++)
            for (size_t i = 0; strcmp(each->name, variable) == 0 && i < each->host_count; i++)
                km_buffer_format(out, "%s%s", i > 0 ? ", " : "", each->hosts[i].name.ptr);
        return true;
    }
    return false;
}

static const char *known_host(const char *variable) {
    for (size_t i = 0; i < KM_COUNT(known_keys); i++)
        if (strcmp(known_keys[i].variable, variable) == 0)
            return known_keys[i].host;
    return NULL;
}

/* `source` is NULL for the variable itself. A preset takes a secret of its own variable's name by itself. */
static void suggest_key(starter *self, const char *variable, const char *source) {
    if (km_strings_has(&self->taken, variable) || strcmp(variable, "AWS_SESSION_TOKEN") == 0)
        return;
    km_strings_add(&self->taken, km_slice_of(variable));
    if (self->suggested_count++ >= MAX_SUGGESTED_KEYS)
        return;
    bool is_aws = strcmp(variable, "AWS_SECRET_ACCESS_KEY") == 0;
    const char *host = is_aws ? "BUCKET.s3.amazonaws.com" : known_host(variable);
    const char *name = is_aws ? "AWS" : variable;
    km_buffer *out = &self->definitions;
    km_buffer_format(out, "  # %s: {%shosts: [", name, is_aws ? "type: aws, " : "");
    bool is_presets = source != NULL && add_hosts_of_preset(variable, out);
    km_buffer_format(out, "%s]%s",
                     is_presets     ? ""
                     : host != NULL ? host
                                    : UNKNOWN_HOST,
                     source != NULL ? ", from: " : "");
    if (source != NULL)
        km_yaml_add_quoted(out, km_slice_of(source));
    km_buffer_format(out, "}%s\n", is_presets || (host != NULL && !is_aws) ? "" : " # put in its host");
    if (!is_presets)
        km_buffer_format(&self->secrets, "      # - %s\n", name);
    if (host != NULL)
        km_buffer_format(&self->allow, "      # - {host: %s, methods: [GET, POST]} # for %s\n", host, name);
}

static void suggest_keys(starter *self) {
    const km_clues *clues = self->clues;
    KM_AUTO(km_free_drop) char *path = km_place_absolute(".env");
    KM_AUTO(km_free_drop) char *source = km_format("dotenv:%s", path != NULL ? path : ".env");
    for (size_t i = 0; i < clues->set_keys.count; i++)
        suggest_key(self, clues->set_keys.items[i], NULL);
    for (size_t i = 0; i < clues->dotenv_keys.count; i++)
        suggest_key(self, clues->dotenv_keys.items[i], source);
    if (self->suggested_count > MAX_SUGGESTED_KEYS)
        km_buffer_format(&self->definitions, "  # And %zu more.\n",
                         self->suggested_count - MAX_SUGGESTED_KEYS);
}

/* `make install` puts it beside the program's own folder. */
static void add_modeline(km_buffer *out) {
    KM_AUTO(km_free_drop) char *program = realpath("/proc/self/exe", NULL);
    const km_slice ending = KM_SLICE("/bin/keymoat");
    if (program == NULL || !km_slice_ends(km_slice_of(program), ending))
        return;
    KM_AUTO(km_free_drop)
    char *schema =
        km_format("%.*s/share/keymoat/policy.schema.json", (int)(strlen(program) - ending.len), program);
    KM_AUTO(km_free_drop) char *line = km_format("yaml-language-server: $schema=%s", schema);
    if (access(schema, R_OK) < 0)
        return;
    km_yaml_add_comment(out, km_slice_of(line));
    km_buffer_add_byte(out, '\n');
}

static void add_section(km_buffer *out, const char *heading, const km_buffer *lines) {
    if (km_buffer_len(lines) == 0)
        return;
    km_buffer_format(out, "%s\n", heading);
    km_buffer_add(out, km_buffer_slice(lines));
}

static void add_hidden_files(km_buffer *out, const km_strings *files) {
    if (files->count == 0)
        return;
    km_buffer_add_text(out, "    files: {hide: [");
    for (size_t i = 0; i < files->count; i++)
        km_buffer_format(out, "%s%s", i > 0 ? ", " : "", files->items[i]);
    km_buffer_add_text(out, "]} # or the command could read real keys there\n");
}

void km_starter_write(const km_clues *clues, km_buffer *out) {
    KM_AUTO(starter_drop) starter self = {.clues = clues};
    for (const km_preset *preset = km_presets; preset < km_presets + KM_PRESET_COUNT; preset++)
        add_preset(&self, preset);
    if (km_buffer_len(&self.use) == 0)
        km_buffer_add_text(&self.use, "      # - claude-code\n");
    suggest_keys(&self);
    if (clues->forge.len > 0)
        km_buffer_format(&self.allow, "      # - {host: %s, git: {}} # fetch from this project's remote\n",
                         clues->forge.text);
    km_buffer_add_text(&self.allow, "      # - {host: docs.example.com, methods: [GET]}\n");

    add_modeline(out);
    km_buffer_add_text(out, "# Any request that this policy doesn't allow is denied.\nversion: 1\n");
    add_section(out, "secrets: # each key goes only to its hosts, and the sandbox gets a fake",
                &self.definitions);
    km_buffer_add_text(out, "tasks:\n  default:\n");
    add_section(out, "    use: # rules and keys for known services; 'keymoat presets NAME' shows one",
                &self.use);
    add_section(out, "    secrets: # each also needs a rule for its host", &self.secrets);
    add_section(out, "    allow:", &self.allow);
    add_hidden_files(out, &clues->env_files);
    km_buffer_add_text(out, "    # caps: {wall: 1h, requests: 5000, upload: 1G}\n"
                            "tests: # 'keymoat check' runs these\n"
                            "  - {request: \"POST https://unlisted.example.com/\", expect: deny}\n");
}

/* The presets and secrets that a task used. A secret that the policy has is never changed. */
#include "cli/author/lesson.h"
#include "cli/author/yaml_text.h"
#include "rules/guard.h"
#include "rules/parse/values.h"
#include "rules/presets/presets.h"
#include "rules/rule_set.h"

static KM_RESULT append_name(km_lesson *lesson, const char *key, bool is_inherited, const char *name,
                             km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer value = {0};
    km_yaml_add_scalar(&value, km_slice_of(name));
    km_draft_entry entry = {km_buffer_text(&value), NULL};
    if (!is_inherited && !km_draft_has(&lesson->learner->draft, km_lesson_path(lesson, key, NULL)))
        return km_lesson_set(lesson, km_lesson_path(lesson, key, NULL),
                             (km_draft_entry){km_arena_format(&lesson->arena, "[%s]", entry.value), NULL},
                             err);
    return km_lesson_append(lesson, key, is_inherited, (km_proposals){&entry, 1}, err);
}

/* To look up one of its hosts is no reason for a preset's rules and keys. Requests are sorted before
 * contacts. */
static bool was_used(const km_history *history, const km_preset *preset) {
    KM_AUTO(km_arena_drop) km_arena scratch = {0};
    km_index asked = {0};
    for (size_t i = 0; i < history->count; i++) {
        const km_sighting *seen = history->sightings[i];
        if (seen->kind == KM_SIGHTING_REQUEST)
            km_index_put(&asked, &scratch, km_slice_of(seen->host), seen);
        if (strcmp(seen->preset, preset->name) == 0 && km_index_get(&asked, km_slice_of(seen->host)) != NULL)
            return true;
    }
    return false;
}

/* Rules of its own would allow a preset's requests without its conditions. */
KM_RESULT km_learn_presets(km_lesson *lesson, km_error *err) {
    for (const km_preset *preset = km_presets; preset < km_presets + KM_PRESET_COUNT; preset++)
        if (was_used(lesson->history, preset) && !km_lesson_uses(lesson, preset->name))
            KM_TRY(append_name(lesson, "use", km_lesson_inherits_rules(lesson), preset->name, err));
    return KM_OK;
}

static const km_secret_spec *find_secret(const km_policy *policy, const char *name) {
    for (size_t i = 0; i < policy->secret_count; i++)
        if (strcmp(policy->secrets[i].name, name) == 0)
            return &policy->secrets[i];
    return NULL;
}

static bool is_another_secrets_source(const km_policy *policy, const char *variable) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_source *source = km_policy_source(policy, i, NULL);
        if (source->kind == KM_SOURCE_ENV && km_strings_has(&source->items, variable))
            return true;
    }
    return false;
}

static bool is_swap(const km_sighting *seen, const char *name) {
    return seen->kind == KM_SIGHTING_KEY && km_sighting_is_wanted(seen) && strcmp(seen->name, name) == 0;
}

/* Of every task's runs, since the secret is defined only once. */
static void add_hosts(const km_evidence *evidence, const char *name, km_buffer *out) {
    KM_AUTO(km_strings_drop) km_strings listed = {0};
    for (km_history **history = evidence->histories; history < evidence->histories + evidence->count;
         history++)
        for (size_t i = 0; i < (*history)->count && (*history)->sightings[i]->kind == KM_SIGHTING_KEY; i++) {
            const km_sighting *seen = (*history)->sightings[i];
            km_host host;
            if (!is_swap(seen, name) || !km_host_parse(km_slice_of(seen->host), &host) ||
                km_host_is_metadata(&host))
                continue;
            KM_AUTO(km_buffer_drop) km_buffer authority = {0};
            km_authority_format(&host, seen->port != km_web_ports[0] ? seen->port : 0, &authority);
            if (km_strings_has(&listed, km_buffer_text(&authority)))
                continue;
            km_buffer_add_text(out, listed.count > 0 ? ", " : "");
            km_yaml_add_scalar(out, km_buffer_slice(&authority));
            km_strings_add(&listed, km_buffer_slice(&authority));
        }
}

static KM_RESULT define_secret(km_lesson *lesson, const char *name, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer value = {0};
    km_buffer_add_text(&value, "{hosts: [");
    add_hosts(lesson->learner->evidence, name, &value);
    km_buffer_add_text(&value, "]}");
    const char *comment = km_arena_format(
        &lesson->arena, "Read from $%s. A log doesn't show a key's source or other settings.", name);
    return km_lesson_set(lesson, KM_KEYS("secrets", name), (km_draft_entry){km_buffer_text(&value), comment},
                         err);
}

static bool may_swap(const km_secret_spec *secret, const km_sighting *seen, km_verdict *verdict) {
    km_host host;
    km_host_parse(km_slice_of(seen->host), &host);
    km_decide_secret(
        secret,
        &(km_request_facts){.host = &host, .port = seen->port, .is_tls = seen->port != km_web_ports[1]},
        verdict);
    return verdict->decision == KM_ALLOW;
}

static KM_RESULT learn_secret(km_lesson *lesson, const km_sighting *seen, km_error *err) {
    km_learner *learner = lesson->learner;
    km_verdict verdict;
    km_verdict_deny(&verdict, KM_E_SECRET_WRONG_HOST, "it can't be defined beside the policy's secrets");
    if (find_secret(learner->policy, seen->name) == NULL &&
        !km_failed(km_check_variable_name(km_slice_of(seen->name), err)) &&
        !is_another_secrets_source(learner->policy, seen->name))
        KM_TRY(define_secret(lesson, seen->name, err));
    const km_secret_spec *secret = find_secret(learner->policy, seen->name);
    if (secret == NULL || !may_swap(secret, seen, &verdict))
        km_lesson_leave_out(lesson, seen, verdict.reason);
    else if (!km_task_loads(learner->policy, lesson->task, secret))
        return append_name(lesson, "secrets", false, seen->name, err);
    return KM_OK;
}

KM_RESULT km_learn_secrets(km_lesson *lesson, km_error *err) {
    for (size_t i = 0; i < lesson->history->count; i++) {
        const km_sighting *seen = lesson->history->sightings[i];
        if (is_swap(seen, seen->name))
            KM_TRY(learn_secret(lesson, seen, err));
    }
    return KM_OK;
}

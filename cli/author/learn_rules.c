/* The `allow` rules that a task lacks. */
#include <stdlib.h>

#include "audit/format.h"
#include "base/memory.h"
#include "cli/author/lesson.h"
#include "cli/author/path_patterns.h"
#include "cli/author/path_shape.h"
#include "cli/author/yaml_text.h"
#include "rules/decide.h"
#include "rules/guard.h"
#include "rules/rule_set.h"

enum { MAX_REFUSED_PATHS = 256, MAX_PATTERNS = 4096, MAX_INLINE_PATHS_LEN = 40 };

/* One host and port, with its sightings of one kind. */
typedef struct {
    km_host host;
    uint16_t port;
    km_sighting **sightings;
    size_t count;
} endpoint;

/* A pattern, and the methods that need it. */
typedef struct {
    const char *pattern, *methods;
    unsigned fates;
    bool keeps_id; /* that a read would have a star for */
} grant;

typedef struct {
    grant **items;
    size_t count;
    km_index by_pattern;
} grants;

static km_verdict decide(const km_task *task, const km_sighting *seen) {
    km_host host;
    km_verdict verdict = {0};
    if (!km_host_parse(km_slice_of(seen->host), &host))
        return verdict;
    if (seen->kind == KM_SIGHTING_REQUEST) {
        km_decide_request(
            task,
            &(km_request_facts){&host, seen->port, true, km_slice_of(seen->name), km_slice_of(seen->path), 0},
            &verdict);
        return verdict;
    }
    km_decide_connection(task, &host, seen->port, &verdict);
    if (verdict.decision != KM_DENY && strcmp(km_protocol_name(verdict.protocol), seen->name) != 0)
        km_verdict_deny(&verdict, KM_E_PORT_NOT_ALLOWED, "it is not relayed");
    return verdict;
}

static bool has_conditions(const km_rule *rule, const void *port) {
    return (rule->conditions & ~(km_conditions)KM_CONDITION_RATE) != 0 &&
           km_rule_covers_port(rule, *(const uint16_t *)port);
}

static bool is_under_conditions(const km_rule_set *set, const endpoint *place) {
    km_host_rules rules;
    km_rule_set_find(set, &place->host, &rules);
    return km_host_rules_first(&rules, has_conditions, &place->port) != NULL;
}

/* A registry's files may be on another host, which its rule opens only for those that it has checked. */
static bool may_be_package(const km_task *task, const km_sighting *seen) {
    static const char *const endings[] = {".whl", ".tar.gz", ".tgz", ".zip", ".tar.bz2", ".egg", ".metadata"};
    bool may_be = (seen->fates & KM_FATE_RULED) != 0;
    for (size_t i = 0; i < KM_COUNT(endings); i++)
        may_be |= km_slice_ends(km_slice_of(seen->path), km_slice_of(endings[i]));
    return may_be && (task->conditions & KM_CONDITION_REGISTRY) != 0;
}

static const char *look_up(const km_index *index, const km_host *host, uint16_t port) {
    KM_AUTO(km_buffer_drop) km_buffer name = {0};
    km_authority_format(host, port, &name);
    return km_index_get(index, km_buffer_slice(&name));
}

static bool is_nameable_method(const char *method) {
    return km_method_find(km_slice_of(method)) != 0 && strpbrk(method, "abcdefghijklmnopqrstuvwxyz") == NULL;
}

/* Why no rule may be written for what the policy lacks, or NULL. */
static const char *objection(km_lesson *lesson, const endpoint *place, const km_sighting *seen) {
    const km_task *task = lesson->task;
    const km_host *host = &place->host;
    const char *ban = look_up(&lesson->history->bans, host, 0);
    ban = ban != NULL ? ban : look_up(&lesson->history->bans, host, place->port);
    if (ban != NULL)
        return km_arena_format(&lesson->arena, "its host was refused (%s)", ban);
    if (host->is_literal && km_address_is_off_limits(task, &host->address, (km_own_addresses){0}))
        return "it is a private address";
    if ((seen->fates & KM_FATE_RULED) == 0 && look_up(&lesson->history->suspects, host, 0) != NULL)
        return "the sandbox tried to send a key to this host, which is not the key's";
    if (is_under_conditions(task->allow, place) || is_under_conditions(task->escalate, place))
        return "the policy has a git, json or registry rule for this host, which another rule would widen";
    if (may_be_package(task, seen))
        return "it may be a package, which only the policy's registry rule should allow";
    if (seen->kind == KM_SIGHTING_REQUEST && !is_nameable_method(seen->name))
        return "no rule can name its method";
    if (km_slice_ends(km_slice_of(seen->path), KM_SLICE(KM_CUT_MARK)))
        return "the log has only the start of its path";
    return NULL;
}

static bool is_lacking(km_lesson *lesson, const endpoint *place, const km_sighting *seen) {
    km_verdict verdict = decide(lesson->task, seen);
    bool has_rule = verdict.rule[0] != '\0';
    if (verdict.decision == KM_ALLOW || (verdict.decision == KM_ESCALATE && has_rule) ||
        km_lesson_uses(lesson, seen->preset) || km_lesson_skips(lesson, seen))
        return false;
    bool wants_rule = verdict.decision == KM_ESCALATE || verdict.code == KM_E_HOST_NOT_ALLOWED ||
                      verdict.code == KM_E_PORT_NOT_ALLOWED || verdict.code == KM_E_REQUEST_NOT_ALLOWED;
    const char *why = wants_rule ? objection(lesson, place, seen) : verdict.reason;
    if (why != NULL)
        km_lesson_leave_out(lesson, seen, why);
    return why == NULL;
}

/* Servers answer HEAD by running GET. */
static km_strings refused_paths(km_arena *arena, const endpoint *place, const char *method) {
    km_strings paths = {0};
    km_methods meant = km_method_find(km_slice_of(method));
    meant |= meant == KM_METHOD_HEAD ? KM_METHOD_GET : 0;
    for (size_t i = 0; i < place->count; i++) {
        const km_sighting *seen = place->sightings[i];
        if ((seen->fates & KM_FATE_REFUSED) != 0 && (km_method_find(km_slice_of(seen->name)) & meant) != 0)
            km_arena_add_string(arena, &paths, seen->path);
    }
    return paths;
}

/* To have changed one thing is no reason to change all of its kind. */
static km_starring starring_for(const char *method) {
    bool only_reads =
        strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 || strcmp(method, "OPTIONS") == 0;
    return only_reads ? KM_STAR_FOR_ANY_ID : KM_STAR_FOR_VARIED_IDS;
}

static bool has_id(km_slice pattern) {
    while (pattern.len > 0)
        if (km_shape_varies(km_slice_cut(&pattern, '/')))
            return true;
    return false;
}

/* Requests come sorted by method. */
static void add_grant(km_lesson *lesson, grants *all, const char *pattern, km_sighting *seen) {
    km_arena *arena = &lesson->arena;
    grant *found = km_index_get(&all->by_pattern, km_slice_of(pattern));
    if (found == NULL) {
        found = KM_ARENA_NEW(arena, grant);
        *found = (grant){km_arena_text(arena, km_slice_of(pattern)), seen->name, 0, false};
        km_index_put(&all->by_pattern, arena, km_slice_of(found->pattern), found);
        KM_APPEND(arena, all->items, all->count, found);
    }
    const char *space = strrchr(found->methods, ' ');
    if (strcmp(space != NULL ? space + 1 : found->methods, seen->name) != 0)
        found->methods = km_arena_format(arena, "%s, %s", found->methods, seen->name);
    found->fates |= km_sighting_take(seen);
    found->keeps_id |= starring_for(seen->name) == KM_STAR_FOR_VARIED_IDS && has_id(km_slice_of(pattern));
}

/* For `lacking`, which have one method. */
static void grant_paths(km_lesson *lesson, const endpoint *place, km_sighting **lacking, size_t count,
                        grants *all) {
    KM_AUTO(km_arena_drop) km_arena scratch = {0};
    km_strings refused = refused_paths(&scratch, place, lacking[0]->name);
    km_path_case *cases = km_arena_alloc(&scratch, count, sizeof *cases);
    for (size_t i = 0; i < count; i++)
        cases[i].path = lacking[i]->path;
    if (refused.count <= MAX_REFUSED_PATHS)
        km_patterns_choose(&scratch, cases, count, &refused, starring_for(lacking[0]->name));
    for (size_t i = 0; i < count; i++)
        if (cases[i].pattern != NULL)
            add_grant(lesson, all, cases[i].pattern, lacking[i]);
        else
            km_lesson_leave_out(lesson, lacking[i],
                                refused.count > 0 ? "no pattern allows its path and none that was refused"
                                                  : "no pattern can name its path");
}

static int compare_rules(const grant *a, const grant *b) {
    if (a->fates != b->fates)
        return (int)a->fates - (int)b->fates;
    return a->keeps_id != b->keeps_id ? a->keeps_id - b->keeps_id : strcmp(a->methods, b->methods);
}

static int compare_grants(const void *left, const void *right) {
    const grant *a = *(grant *const *)left;
    const grant *b = *(grant *const *)right;
    return compare_rules(a, b) != 0 ? compare_rules(a, b) : strcmp(a->pattern, b->pattern);
}

static void begin_rule(km_buffer *rule, const endpoint *place) {
    km_buffer_add_text(rule, "{host: ");
    km_yaml_add_scalar(rule, km_host_slice(&place->host));
    km_buffer_format(rule, ", ports: [%u], ", place->port);
}

static void warn_of_kept_id(km_arena *arena, km_draft_entry *entry) {
    entry->comment =
        km_arena_format(arena, "If an id differs in the next run, write * for it.%s%s",
                        entry->comment != NULL ? " " : "", entry->comment != NULL ? entry->comment : "");
}

static void propose_rule(km_lesson *lesson, const endpoint *place, grant *const *alike, size_t count,
                         km_proposals *out) {
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += strlen(alike[i]->pattern);
    bool has_lines = count > 1 && len > MAX_INLINE_PATHS_LEN;
    KM_AUTO(km_buffer_drop) km_buffer rule = {0};
    begin_rule(&rule, place);
    km_buffer_format(&rule, "methods: [%s], paths: [", alike[0]->methods);
    for (size_t i = 0; i < count; i++) {
        km_buffer_format(&rule, "%s%s", i > 0 ? "," : "", has_lines ? "\n" : i > 0 ? " " : "");
        km_yaml_add_quoted(&rule, km_slice_of(alike[i]->pattern));
    }
    km_buffer_add_text(&rule, "]}");
    km_lesson_propose(lesson, out, km_buffer_slice(&rule), alike[0]->fates);
    if (alike[0]->keeps_id)
        warn_of_kept_id(&lesson->arena, &out->items[out->count - 1]);
}

static void propose_requests(km_lesson *lesson, const endpoint *place, km_proposals *out) {
    km_sighting **lacking = NULL;
    size_t count = 0;
    for (size_t i = 0; i < place->count; i++)
        if (is_lacking(lesson, place, place->sightings[i]))
            KM_APPEND(&lesson->arena, lacking, count, place->sightings[i]);
    grants all = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(lacking[end]->name, lacking[first]->name) == 0)
            end++;
        grant_paths(lesson, place, lacking + first, end - first, &all);
    }
    if (all.count > MAX_PATTERNS) {
        for (size_t i = 0; i < count; i++)
            lacking[i]->is_proposed = false;
        km_notes_add(&lesson->learner->left_out,
                     "%s: port %u of %s: its paths are over the limit of %d patterns", lesson->title,
                     place->port, place->host.text, MAX_PATTERNS);
        return;
    }
    if (all.count > 1)
        qsort((void *)all.items, all.count, sizeof(grant *), compare_grants);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && compare_rules(all.items[end], all.items[first]) == 0)
            end++;
        propose_rule(lesson, place, all.items + first, end - first, out);
    }
}

static void propose_relay(km_lesson *lesson, const endpoint *place, km_sighting *seen, km_proposals *out) {
    if (!is_lacking(lesson, place, seen))
        return;
    KM_AUTO(km_buffer_drop) km_buffer rule = {0};
    begin_rule(&rule, place);
    km_buffer_format(&rule, "protocol: %s%s}", seen->name,
                     place->host.is_literal ? "" : ", subdomains: false");
    km_lesson_propose(lesson, out, km_buffer_slice(&rule), km_sighting_take(seen));
}

static endpoint endpoint_at(const km_history *history, size_t first) {
    const km_sighting *seen = history->sightings[first];
    endpoint place = {.port = seen->port, .sightings = history->sightings + first};
    km_host_parse(km_slice_of(seen->host), &place.host);
    for (km_sighting **next = place.sightings; first + place.count < history->count; next++, place.count++)
        if ((*next)->kind != seen->kind || (*next)->port != seen->port ||
            strcmp((*next)->host, seen->host) != 0)
            break;
    return place;
}

/* Requests are sorted before relays, and those before contacts. */
static km_proposals propose_all(km_lesson *lesson) {
    km_proposals proposals = {0};
    km_index busy = {0}; /* hosts, and the ports that were spoken to in HTTP */
    for (size_t first = 0; first < lesson->history->count;) {
        endpoint place = endpoint_at(lesson->history, first);
        km_sighting *seen = place.sightings[0];
        km_slice authority = km_slice_of(km_arena_format(&lesson->arena, "%s %u", seen->host, seen->port));
        if (seen->kind == KM_SIGHTING_REQUEST) {
            propose_requests(lesson, &place, &proposals);
            km_index_put(&busy, &lesson->arena, authority, seen);
        }
        for (size_t i = 0; seen->kind == KM_SIGHTING_RELAY && i < place.count; i++)
            if (km_index_get(&busy, authority) == NULL || (place.sightings[i]->fates & KM_FATE_RULED) != 0)
                propose_relay(lesson, &place, place.sightings[i], &proposals);
        km_verdict verdict;
        km_decide_name(lesson->task, &place.host, &verdict);
        if (seen->kind == KM_SIGHTING_CONTACT && verdict.decision == KM_DENY &&
            km_index_get(&busy, km_slice_of(seen->host)) == NULL && !km_lesson_skips(lesson, seen))
            km_lesson_leave_out(lesson, seen, "no request was sent to it");
        if (seen->kind != KM_SIGHTING_KEY)
            km_index_put(&busy, &lesson->arena, km_slice_of(seen->host), seen);
        first += place.count;
    }
    return proposals;
}

KM_RESULT km_learn_rules(km_lesson *lesson, km_error *err) {
    KM_AUTO(km_policy_drop) const km_policy *former = km_policy_retain(lesson->learner->policy);
    const km_task *before = lesson->task;
    KM_TRY(km_lesson_append(lesson, "allow", km_lesson_inherits_rules(lesson), propose_all(lesson), err));
    for (size_t i = 0; i < lesson->history->count; i++) {
        const km_sighting *seen = lesson->history->sightings[i];
        if (seen->kind == KM_SIGHTING_REQUEST || seen->kind == KM_SIGHTING_RELAY)
            KM_TRY(km_lesson_confirm(lesson, seen, decide(before, seen).decision,
                                     decide(lesson->task, seen).decision, err));
    }
    return KM_OK;
}

/* Rules that change nothing, because others decide all that they match. */
#include "rules/registry/rule.h"
#include "rules/warn/warn.h"

/* A rule is compared only with those on the shelves that its hosts and paths lead to, and with only so many
 * on each, so the work grows with the number of rules and not with its square. */
enum { SHELF_MAX = 32 };

/* A rule as far as one of its paths goes. */
typedef struct {
    const km_rule_draft *draft;
    const km_glob *path; /* NULL for all */
} piece;

typedef struct {
    const piece *pieces;
    size_t count;
} shelf;

/* Of one task or tool: for each list, from a host's name to a table from the start of a path to a shelf. */
typedef struct {
    km_index hosts[KM_ESCALATE + 1];
} catalogue;

static size_t piece_count(const km_rule *rule) {
    return KM_MAX(rule->path_count, 1);
}

static piece piece_of(const km_rule_draft *draft, size_t index) {
    return (piece){draft, draft->rule->path_count > 0 ? &draft->rule->paths[index] : NULL};
}

/* The same for a strict pattern and a generous one. */
static km_slice label_of(km_arena *arena, const km_glob *path) {
    if (path == NULL)
        return KM_SLICE("");
    char *text = km_arena_text(arena, path->tokens);
    for (char *c = text; *c != '\0'; c++)
        *c = km_ascii_lower(*c);
    return (km_slice){text, path->tokens.len - km_slice_ends(path->tokens, KM_SLICE("/"))};
}

static km_slice without_last_segment(km_slice label) {
    return km_slice_take(label, (size_t)((const char *)memrchr(label.ptr, '/', label.len) - label.ptr));
}

static void shelve(km_arena *arena, km_index *shelves, km_slice label, piece added) {
    shelf *found = km_index_get(shelves, label);
    if (found == NULL)
        km_index_put(shelves, arena, label, found = KM_ARENA_NEW(arena, shelf));
    if (found->count < SHELF_MAX)
        KM_APPEND(arena, found->pieces, found->count, added);
}

/* A pattern goes on a shelf of its own, and on that of the segments before its first wildcard. */
static void add_rule(km_arena *arena, catalogue *rules, const km_rule_draft *draft) {
    km_index *hosts = &rules->hosts[draft->decision];
    km_index *shelves = km_index_get(hosts, draft->rule->host.name);
    if (shelves == NULL)
        km_index_put(hosts, arena, draft->rule->host.name, shelves = KM_ARENA_NEW(arena, km_index));
    for (size_t i = 0; i < piece_count(draft->rule); i++) {
        piece added = piece_of(draft, i);
        km_slice label = label_of(arena, added.path);
        size_t literal_len = strcspn(label.ptr, (const char[]){KM_GLOB_STAR, KM_GLOB_DOUBLE_STAR, '\0'});
        shelve(arena, shelves, label, added);
        if (literal_len < label.len)
            shelve(arena, shelves, without_last_segment(km_slice_take(label, literal_len)), added);
    }
}

static bool covers_hosts(const km_rule_draft *wide, const km_rule_draft *narrow) {
    const km_host_pattern *own = &wide->rule->host;
    const km_host_pattern *other = &narrow->rule->host;
    if (km_slice_eq(own->name, other->name))
        return own->covers_itself >= other->covers_itself &&
               own->covers_subdomains >= other->covers_subdomains;
    if (own->name.len == 0)
        return !other->is_literal || wide->is_generous;
    return own->covers_subdomains && !other->is_literal && km_name_is_under(other->name, own->name);
}

static bool covers_ports(const km_rule *wide, const km_rule *narrow) {
    for (size_t i = 0; i < narrow->port_count; i++)
        if (!km_rule_covers_port(wide, narrow->ports[i]))
            return false;
    return narrow->port_count > 0 || wide->port_count == 0;
}

static km_methods methods_of(const km_rule_draft *draft) {
    return draft->rule->methods == 0 ? ~(km_methods)0
           : draft->is_generous      ? km_rule_generous_methods(draft->rule)
                                     : draft->rule->methods;
}

static bool covers(piece wide, piece narrow) {
    const km_rule *rule = wide.draft->rule;
    /* Such a rule matches only its protocol's endpoints. */
    if ((rule->conditions & (KM_CONDITION_GIT | KM_CONDITION_REGISTRY)) != 0)
        return false;
    if (wide.draft->decision != KM_DENY && rule->protocol != narrow.draft->rule->protocol)
        return false;
    return (methods_of(narrow.draft) & ~methods_of(wide.draft)) == 0 &&
           covers_hosts(wide.draft, narrow.draft) && covers_ports(rule, narrow.draft->rule) &&
           (wide.path == NULL || (narrow.path != NULL && km_glob_covers(wide.path, narrow.path)));
}

/* A condition, or the judge, applies whatever other rule lets the request through. */
static bool makes_demands(const km_rule *rule) {
    return rule->conditions != 0 || rule->needs_judge;
}

/* Of two rules that say the same, the one to keep. */
static bool is_preferred(const km_rule_draft *a, const km_rule_draft *b) {
    if (!a->is_own || makes_demands(a->rule))
        return true;
    if (a->rule->path_count != b->rule->path_count)
        return a->rule->path_count > b->rule->path_count;
    return a->rule->place < b->rule->place;
}

static bool shadows(piece wide, piece narrow) {
    km_decision list = wide.draft->decision;
    /* What an option adds is there for one run. */
    if (wide.draft == narrow.draft || wide.draft->is_from_option || !covers(wide, narrow))
        return false;
    if (list != narrow.draft->decision)
        return true;
    /* A narrow `deny` beside a broad one is a precaution. A narrow `allow` seems to be a limit, and is none.
     */
    return covers(narrow, wide) ? is_preferred(wide.draft, narrow.draft) : list == KM_ALLOW;
}

static const piece *search_shelves(const km_index *shelves, km_slice label, piece narrow) {
    for (; shelves != NULL; label = without_last_segment(label)) {
        const shelf *found = km_index_get(shelves, label);
        for (size_t i = 0; found != NULL && i < found->count; i++)
            if (shadows(found->pieces[i], narrow))
                return &found->pieces[i];
        if (label.len == 0)
            break;
    }
    return NULL;
}

static const piece *search_hosts(const km_index *hosts, km_slice label, piece narrow) {
    for (km_slice name = narrow.draft->rule->host.name;; km_slice_cut(&name, '.')) {
        const piece *found = search_shelves(km_index_get(hosts, name), label, narrow);
        if (found != NULL || name.len == 0)
            return found;
    }
}

/* What a rule is compared with. */
typedef struct {
    const catalogue *own;
    const catalogue *tasks; /* NULL unless it is a tool's */
} surroundings;

static const piece *find_shadow(km_arena *arena, surroundings near, piece narrow) {
    static const km_decision in_order[] = {KM_DENY, KM_ESCALATE, KM_ALLOW};
    km_slice label = label_of(arena, narrow.path);
    for (size_t i = 0; i < KM_COUNT(in_order); i++) {
        km_decision list = in_order[i];
        const piece *found = search_hosts(&near.own->hosts[list], label, narrow);
        if (found == NULL && near.tasks != NULL && list != KM_ALLOW)
            found = search_hosts(&near.tasks->hosts[list], label, narrow);
        if (found != NULL || list == narrow.draft->decision || makes_demands(narrow.draft->rule))
            return found;
    }
    return NULL;
}

static const char *describe(km_arena *arena, const km_rule_draft *rule, km_position from) {
    return rule->at.file == from.file
               ? km_arena_format(arena, "%s (line %u)", rule->rule->name, rule->at.line)
               : km_arena_format(arena, "%s (%s:%u)", rule->rule->name, rule->at.file->name, rule->at.line);
}

static void report(km_review *review, piece narrow, piece wide, bool has_several) {
    const km_rule_draft *rule = narrow.draft;
    const char *name = rule->rule->name;
    const char *other = describe(review->arena, wide.draft, rule->at);
    km_decision list = wide.draft->decision;
    km_note(review, &review->shadowed, rule->rule, rule);
    if (has_several)
        km_warn(review, rule->at, "%s has no effect: %s and others decide all that it matches", name, other);
    else if (list != rule->decision)
        km_warn(review, rule->at, "%s has no effect: %s %s all that it matches", name, other,
                list == KM_DENY ? "denies" : "escalates");
    else if (covers(narrow, wide) && rule->rule->path_count == wide.draft->rule->path_count)
        km_warn(review, rule->at, "%s repeats %s", name, other);
    else
        km_warn(review, rule->at, "%s has no effect: %s already %s all that it matches, and more", name,
                other,
                list == KM_ALLOW  ? "allows"
                : list == KM_DENY ? "denies"
                                  : "escalates");
}

/* What a registry rule's `files` adds is only a part of that rule. */
static bool is_for_files(const km_rule *rule) {
    return rule->registry != NULL && rule->registry->index != NULL;
}

static void check_rule(km_review *review, surroundings near, const km_rule_draft *rule) {
    const piece *first = find_shadow(review->arena, near, piece_of(rule, 0));
    bool has_several = false;
    for (size_t i = 1; first != NULL && i < piece_count(rule->rule); i++) {
        const piece *found = find_shadow(review->arena, near, piece_of(rule, i));
        if (found == NULL)
            return;
        has_several |= found->draft != first->draft;
    }
    if (first != NULL)
        report(review, piece_of(rule, 0), *first, has_several);
}

/* Only a rule's own task counts: to deny what a base, a preset or a tool's task allows is how one narrows it.
 */
void km_warn_of_shadows(km_review *review) {
    km_index catalogues = {0};
    for (size_t i = 0; i < review->builder->all_draft_count; i++) {
        const km_task_draft *draft = review->builder->all_drafts[i];
        catalogue *own = KM_ARENA_NEW(review->arena, catalogue);
        km_note(review, &catalogues, draft, own);
        for (size_t j = 0; j < draft->rule_count; j++)
            add_rule(review->arena, own, &draft->rules[j]);
        surroundings near = {own, km_noted(&catalogues, draft->parent)};
        for (size_t j = 0; j < draft->rule_count; j++)
            if (draft->rules[j].is_own && !is_for_files(draft->rules[j].rule))
                check_rule(review, near, &draft->rules[j]);
    }
}

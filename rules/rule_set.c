#include "rules/rule_set.h"

const uint16_t km_web_ports[2] = {443, 80};

typedef struct {
    km_rule_list itself, subdomains;
} host_entry;

static void append(km_rule_list *list, km_arena *arena, const km_rule *rule) {
    KM_APPEND(arena, list->rules, list->count, rule);
    list->names_paths |= rule->path_count > 0 || rule->git != NULL || rule->registry != NULL;
}

void km_rule_set_extend(km_rule_set *set, const km_rule_set *base) {
    set->base = base;
    set->count = base->count;
}

void km_rule_set_add(km_rule_set *set, km_arena *arena, km_rule *rule) {
    rule->place = set->count++;
    if (rule->host.name.len == 0) {
        append(&set->any_host, arena, rule);
        return;
    }
    host_entry *entry = km_index_get(&set->by_host, rule->host.name);
    if (entry == NULL) {
        entry = KM_ARENA_NEW(arena, host_entry);
        km_index_put(&set->by_host, arena, rule->host.name, entry);
    }
    if (rule->host.covers_itself)
        append(&entry->itself, arena, rule);
    if (rule->host.covers_subdomains)
        append(&entry->subdomains, arena, rule);
}

static void collect(const km_rule_list *list, km_host_rules *out) {
    if (list->count > 0)
        out->lists[out->count++] = list;
    out->names_paths |= list->names_paths;
}

static void collect_own(const km_rule_set *set, const km_host *host, km_host_rules *out) {
    /* "*" allows only names, but it denies and escalates addresses too. */
    if (!host->is_literal || km_rule_set_is_generous(set))
        collect(&set->any_host, out);
    for (km_slice name = km_host_slice(host); name.len > 0; km_slice_cut(&name, '.')) {
        const host_entry *entry = km_index_get(&set->by_host, name);
        if (entry != NULL)
            collect(name.len == host->len ? &entry->itself : &entry->subdomains, out);
        if (host->is_literal)
            return;
    }
}

void km_rule_set_find(const km_rule_set *set, const km_host *host, km_host_rules *out) {
    out->count = 0;
    out->names_paths = false;
    collect_own(set, host, out);
    if (set->base != NULL)
        collect_own(set->base, host, out);
}

const km_rule *km_host_rules_first(const km_host_rules *rules, km_rule_test *test, const void *facts) {
    const km_rule *first = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const km_rule_list *list = rules->lists[i];
        for (size_t j = 0; j < list->count && (first == NULL || list->rules[j]->place < first->place); j++)
            if (test(list->rules[j], facts))
                first = list->rules[j];
    }
    return first;
}

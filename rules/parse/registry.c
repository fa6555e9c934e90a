/* A rule's `registry`. */
#include <stdio.h>

#include "rules/amount.h"
#include "rules/parse/fields.h"
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"
#include "rules/registry/package.h"

static km_registry_rule *registry_of(const km_builder *builder) {
    return (km_registry_rule *)builder->rule->registry;
}

static KM_RESULT read_type(km_builder *builder, km_slice text, km_error *err) {
    km_registry_rule *registry = registry_of(builder);
    bool is_pypi = false;
    KM_TRY(km_parse_choice(builder, text, "npm", "pypi", &is_pypi, err));
    registry->type = is_pypi ? KM_REGISTRY_PYPI : KM_REGISTRY_NPM;
    registry->path = is_pypi ? "/simple" : "";
    return KM_OK;
}

static KM_RESULT read_path(km_builder *builder, km_slice text, km_error *err) {
    if (text.len > KM_REGISTRY_PATH_MAX || text.ptr[0] != '/' || !km_is_word(text, KM_SLICE("/._-+~%@:=")) ||
        km_slice_contains(text, KM_SLICE("//")))
        return km_fail(err, KM_E_POLICY,
                       "'path' is the path of the registry's URL, as in /repository/npm or /simple: with no "
                       "host, query or wildcard, and of at most %d bytes",
                       KM_REGISTRY_PATH_MAX);
    km_glob unused;
    KM_TRY(km_glob_compile(&builder->scratch, text, KM_GLOB_STRICT, &unused, err));
    text.len -= km_slice_ends(text, KM_SLICE("/"));
    registry_of(builder)->path = km_arena_text(builder->arena, text);
    return KM_OK;
}

static KM_RESULT read_min_age(km_builder *builder, km_slice text, km_error *err) {
    return km_amount_parse(KM_AMOUNT_TIME, builder->key, text, &registry_of(builder)->min_age_ms, err);
}

static bool is_npm_pattern(km_slice text) {
    const km_slice marks = KM_SLICE("._-~*");
    if (text.ptr[0] != '@')
        return km_is_word(text, marks);
    km_slice name = km_slice_skip(text, 1);
    km_slice scope = km_slice_cut(&name, '/');
    return km_is_word(scope, marks) && km_is_word(name, marks);
}

static KM_RESULT add_pattern(km_builder *builder, km_slice text, km_strings *list, km_error *err) {
    bool is_npm = registry_of(builder)->type == KM_REGISTRY_NPM;
    if (text.len > KM_PACKAGE_NAME_MAX ||
        !(is_npm ? is_npm_pattern(text) : km_is_word(text, KM_SLICE("._-*"))))
        return km_fail(err, KM_E_POLICY,
                       "'%.*s' is not a package's name, with no version, or a pattern as in %s",
                       KM_QUOTED(text), is_npm ? "eslint-* or \"@acme/*\"" : "pytest-*");
    char *pattern = km_arena_text(builder->arena, text);
    if (!is_npm)
        km_pypi_normalise(text, pattern);
    km_arena_add_string(builder->arena, list, pattern);
    return KM_OK;
}

static KM_RESULT read_allowed(km_builder *builder, km_slice text, km_error *err) {
    return add_pattern(builder, text, &registry_of(builder)->allow, err);
}

static KM_RESULT read_denied(km_builder *builder, km_slice text, km_error *err) {
    return add_pattern(builder, text, &registry_of(builder)->deny, err);
}

static KM_RESULT read_file_host(km_builder *builder, km_slice text, km_error *err) {
    km_registry_rule *registry = registry_of(builder);
    const km_host_pattern *index = &builder->rule->host;
    if (registry->type != KM_REGISTRY_PYPI)
        return km_fail(err, KM_E_POLICY,
                       "only a pypi registry has hosts under 'files'; npm's are on its own");
    km_host_pattern host;
    KM_TRY(km_parse_host_pattern(builder->arena, text, &host, err));
    if (!index->covers_itself || !host.covers_itself)
        return km_fail(err, KM_E_POLICY, "with 'files', name the rule's host and each file host without *");
    if (km_slice_eq(host.name, index->name) && host.port == index->port)
        return km_fail(err, KM_E_POLICY, "'files' is for other hosts than the rule's own");
    KM_TRY(km_refuse_metadata(host.name, err));
    KM_APPEND(builder->arena, registry->file_hosts, registry->file_host_count, host);
    return KM_OK;
}

static KM_RESULT settle_paths(km_builder *builder, km_registry_rule *registry, km_error *err) {
    km_slice path = km_slice_of(registry->path);
    km_path_decode(path, false, km_arena_text(builder->arena, path), &registry->pages);
    registry->root = km_registry_root(registry->type, registry->pages);
    const char *pattern =
        km_arena_format(&builder->scratch, "%.*s/**", KM_SLICE_ARGS(km_registry_root(registry->type, path)));
    return km_glob_compile(builder->arena, km_slice_of(pattern), KM_GLOB_GENEROUS, &registry->under_root,
                           err);
}

KM_RESULT km_read_registry(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"type", .text = read_type, .flags = KM_REQUIRED},
        {"path", .text = read_path},
        {"min_age", .text = read_min_age},
        {"allow", .text = read_allowed, .flags = KM_LIST | KM_NOT_EMPTY},
        {"deny", .text = read_denied, .flags = KM_LIST},
        {"files", .text = read_file_host, .flags = KM_LIST},
    };
    if (builder->rule->git != NULL)
        return km_fail(err, KM_E_POLICY, "a rule has 'git' or 'registry', not both; write two rules");
    KM_TRY(km_rule_add_condition(builder, KM_CONDITION_REGISTRY, err));
    builder->rule->registry = KM_ARENA_NEW(builder->arena, km_registry_rule);
    KM_TRY(km_read_fields(builder, node, "'registry'", fields, KM_COUNT(fields), err));
    registry_of(builder)->limits_hosts = km_node_get(node, "files") != NULL;
    return settle_paths(builder, registry_of(builder), err);
}

/* A file's request doesn't say how its index is reached, so that is by the rule's first port. */
static const km_registry *locate_index(km_builder *builder, const km_rule *rule) {
    km_registry *index = KM_ARENA_NEW(builder->arena, km_registry);
    index->type = rule->registry->type;
    km_host_parse(rule->host.name, &index->host);
    index->port = rule->port_count > 0 ? rule->ports[0] : km_web_ports[0];
    index->is_tls = index->port != km_web_ports[1];
    snprintf(index->path, sizeof index->path, "%s", rule->registry->path);
    return index;
}

KM_RESULT km_begin_file_host_rule(km_builder *builder, const km_rule *of_index, size_t index, km_error *err) {
    km_registry_rule *registry = KM_ARENA_NEW(builder->arena, km_registry_rule);
    *registry = *of_index->registry;
    registry->path = "";
    registry->file_host_count = 0;
    registry->index = locate_index(builder, of_index);
    km_rule *rule = builder->rule = KM_ARENA_NEW(builder->arena, km_rule);
    *rule = (km_rule){.name = of_index->name,
                      .host = of_index->registry->file_hosts[index],
                      .needs_judge = of_index->needs_judge,
                      .conditions = of_index->conditions & (KM_CONDITION_REGISTRY | KM_CONDITION_RATE),
                      .rate = of_index->rate,
                      .registry = registry};
    if (rule->host.port != 0)
        KM_APPEND(builder->arena, rule->ports, rule->port_count, rule->host.port);
    return settle_paths(builder, registry, err);
}

/* An entry of `allow`, `deny` or `escalate`. */
#include "rules/registry/rule.h"
#include "base/sandbox_network.h"
#include "rules/decide.h"
#include "rules/parse/fields.h"
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

/* A plain name covers its subdomains until something narrows the rule. */
static KM_RESULT read_host(km_builder *builder, km_slice text, km_error *err) {
    km_rule *rule = builder->rule;
    KM_TRY(km_parse_host_pattern(builder->arena, text, &rule->host, err));
    rule->host.covers_subdomains = !rule->host.is_literal;
    if (rule->host.port != 0)
        KM_APPEND(builder->arena, rule->ports, rule->port_count, rule->host.port);
    return builder->rule_set->decision == KM_DENY ? KM_OK : km_refuse_metadata(rule->host.name, err);
}

static void narrow_to_exact_host(km_builder *builder) {
    if (!km_rule_set_is_generous(builder->rule_set) && builder->rule->host.covers_itself)
        builder->rule->host.covers_subdomains = false;
}

const char *km_rule_place(km_builder *builder) {
    KM_AUTO(km_buffer_drop) km_buffer place = {0};
    if (builder->preset != NULL)
        return km_arena_format(builder->arena, "preset.%s.%s[%zu]", builder->preset->opened->preset->name,
                               builder->key, builder->index);
    if (builder->layer.base != NULL)
        km_buffer_format(&place, "%s.", builder->layer.base);
    if (builder->draft->task->tool != NULL)
        km_buffer_format(&place, "tools.%s.", builder->draft->task->tool);
    km_buffer_format(&place, "%s[%zu]", builder->key, builder->index);
    return km_arena_text(builder->arena, km_buffer_slice(&place));
}

static bool has_rule_id(const km_task_draft *draft, km_slice id) {
    const char *list = draft->parent != NULL ? km_index_get(&draft->parent->rule_ids, id) : NULL;
    return km_index_get(&draft->rule_ids, id) != NULL || (list != NULL && km_tool_inherits(draft, list));
}

KM_RESULT km_claim_rule_id(km_builder *builder, km_slice id, const char *list, const char **out,
                           km_error *err) {
    km_task_draft *draft = builder->draft;
    KM_TRY(km_check_label(id, "a rule's id", err));
    if (has_rule_id(draft, id))
        return km_fail(err, KM_E_POLICY, "%s has two rules with the id '%.*s'", draft->task->title,
                       KM_SLICE_ARGS(id));
    km_index_put(&draft->rule_ids, &builder->scratch, id, list);
    *out = km_arena_text(builder->arena, id);
    return KM_OK;
}

static KM_RESULT read_id(km_builder *builder, km_slice text, km_error *err) {
    return km_claim_rule_id(builder, text, km_decision_name(builder->rule_set->decision),
                            &builder->rule->name, err);
}

static KM_RESULT read_port(km_builder *builder, km_slice text, km_error *err) {
    km_rule *rule = builder->rule;
    if (rule->host.port != 0)
        return km_fail(err, KM_E_POLICY, "this rule's host already has a port; put them all under 'ports'");
    uint16_t port = 0;
    KM_TRY(km_parse_port(text, &port, err));
    KM_APPEND(builder->arena, rule->ports, rule->port_count, port);
    return KM_OK;
}

static KM_RESULT read_method(km_builder *builder, km_slice text, km_error *err) {
    km_methods method = km_method_find(text);
    if (method == 0)
        return km_fail(err, KM_E_POLICY,
                       "'%.*s' is not an HTTP method; list them as in [GET, POST], or leave 'methods' out to "
                       "cover all%s",
                       KM_QUOTED(text), km_method_hint(text).text);
    builder->rule->methods |= method;
    narrow_to_exact_host(builder);
    return KM_OK;
}

static KM_RESULT add_glob(km_builder *builder, km_slice text, km_glob_kind kind, const km_glob **globs,
                          km_error *err) {
    km_glob glob;
    KM_TRY(km_glob_compile(builder->arena, text, kind, &glob, err));
    *globs = km_arena_append(builder->arena, *globs, builder->rule->path_count, &glob, sizeof glob);
    return KM_OK;
}

static KM_RESULT read_path(km_builder *builder, km_slice text, km_error *err) {
    km_rule *rule = builder->rule;
    bool is_generous = km_rule_set_is_generous(builder->rule_set);
    KM_TRY(add_glob(builder, text, is_generous ? KM_GLOB_GENEROUS : KM_GLOB_STRICT, &rule->paths, err));
    if (is_generous)
        rule->generous_paths = rule->paths;
    else if (rule->needs_judge || rule->conditions != 0)
        KM_TRY(add_glob(builder, text, KM_GLOB_GENEROUS, &rule->generous_paths, err));
    rule->path_count++;
    narrow_to_exact_host(builder);
    return KM_OK;
}

KM_RESULT km_rule_add_condition(km_builder *builder, km_condition kind, km_error *err) {
    if (builder->rule_set->decision == KM_DENY)
        return km_fail(err, KM_E_POLICY,
                       "a deny rule refuses all that it covers; 'rate', 'git', 'registry' and 'json' "
                       "belong on a rule under 'allow' or 'escalate'");
    builder->rule->conditions |= kind;
    builder->draft->task->conditions |= kind;
    if (kind != KM_CONDITION_RATE)
        narrow_to_exact_host(builder);
    return KM_OK;
}

static KM_RESULT read_subdomains(km_builder *builder, km_slice text, km_error *err) {
    km_host_pattern *host = &builder->rule->host;
    KM_TRY(km_parse_flag(builder, text, &host->covers_subdomains, err));
    if (host->covers_subdomains && host->is_literal)
        return km_fail(err, KM_E_POLICY, "an address has no subdomains");
    if (!host->covers_subdomains && !host->covers_itself)
        return km_fail(err, KM_E_POLICY,
                       "a host with * is only subdomains, so this rule would cover nothing");
    return KM_OK;
}

static KM_RESULT read_protocol(km_builder *builder, km_slice text, km_error *err) {
    static const km_protocol protocols[] = {KM_PROTOCOL_HTTP, KM_PROTOCOL_TCP, KM_PROTOCOL_TLS};
    if (km_rule_set_is_generous(builder->rule_set))
        return km_fail(err, KM_E_POLICY,
                       "only an allow rule has a 'protocol'; a rule under '%s' covers them all",
                       km_decision_name(builder->rule_set->decision));
    km_guess guess = {.typed = text};
    for (size_t i = 0; i < KM_COUNT(protocols); i++) {
        km_slice name = km_slice_of(km_protocol_name(protocols[i]));
        if (km_slice_eq_nocase(text, name)) {
            builder->rule->protocol = protocols[i];
            return KM_OK;
        }
        km_guess_offer(&guess, name);
    }
    return km_fail(err, KM_E_POLICY, "'protocol' is http (which includes HTTPS), tcp or tls, not '%.*s'%s",
                   KM_QUOTED(text), km_guess_hint(&guess).text);
}

static KM_RESULT read_judge(km_builder *builder, km_slice text, km_error *err) {
    if (builder->rule_set->decision == KM_DENY)
        return km_fail(err, KM_E_POLICY, "a deny rule has no 'judge', as what it denies never reaches one");
    return km_parse_judge_flag(builder, text, &builder->rule->needs_judge, err);
}

static const km_field fields[] = {
    {"host", .text = read_host, .flags = KM_REQUIRED},
    {"id", .text = read_id},
    {"judge", .text = read_judge},
    {"rate", .text = km_read_rate},
    {"git", .node = km_read_git_rule},
    {"registry", .node = km_read_registry},
    {"json", .node = km_read_json_rule},
    {"ports", .text = read_port, .flags = KM_LIST | KM_NOT_EMPTY},
    {"methods", .text = read_method, .flags = KM_LIST | KM_NOT_EMPTY},
    {"paths", .text = read_path, .flags = KM_LIST | KM_NOT_EMPTY},
    {"subdomains", .text = read_subdomains},
    {"protocol", .text = read_protocol},
};

static void begin_rule(km_builder *builder, km_rule_set *set, const char *name) {
    builder->rule_set = set;
    builder->rule = KM_ARENA_NEW(builder->arena, km_rule);
    builder->rule->name = name;
}

static KM_RESULT check_relay(const km_rule *rule, km_error *err) {
    const char *protocol = km_protocol_name(rule->protocol);
    if (km_rule_reads_requests(rule))
        return km_fail(err, KM_E_POLICY, "a %s rule relays bytes unread, so it can't have %s", protocol,
                       rule->conditions != 0 ? "'rate', 'git', 'registry' or 'json'"
                                             : "'methods' or 'paths'");
    if (rule->needs_judge)
        return km_fail(err, KM_E_POLICY, "a %s rule relays bytes unread, so the judge can't be asked",
                       protocol);
    if (rule->protocol == KM_PROTOCOL_TCP && rule->port_count == 0)
        return km_fail(err, KM_E_POLICY, "a tcp rule needs a port, as in 'ports: [5432]'");
    if (rule->protocol == KM_PROTOCOL_TCP && rule->host.name.len == 0)
        return km_fail(err, KM_E_POLICY, "a tcp rule can't be for every host (\"*\"); name the hosts");
    if (rule->port_count > 0 && km_rule_covers_port(rule, KM_SANDBOX_PROXY_PORT))
        return km_fail(err, KM_E_POLICY, "a %s rule can't have port 53, where keymoat answers DNS itself",
                       protocol);
    return KM_OK;
}

static KM_RESULT finish_allow_rule(km_builder *builder, km_error *err) {
    km_rule *rule = builder->rule;
    KM_TRY(km_refuse_public_suffix(&rule->host,
                                   "name the hosts that you need, or allow this one alone with the rule "
                                   "{host: NAME, subdomains: false}",
                                   err));
    if (rule->protocol != KM_PROTOCOL_HTTP)
        KM_TRY(check_relay(rule, err));
    if (rule->port_count == 0) {
        rule->ports = km_web_ports;
        rule->port_count = rule->protocol == KM_PROTOCOL_TLS ? 1 : KM_COUNT(km_web_ports);
    }
    builder->draft->task->relays_tcp |= rule->protocol == KM_PROTOCOL_TCP;
    builder->draft->task->relays_tls |= rule->protocol == KM_PROTOCOL_TLS;
    return KM_OK;
}

static KM_RESULT finish_rule(km_builder *builder, bool names_judge, km_error *err) {
    km_rule_draft finished = {.rule = builder->rule,
                              .is_generous = km_rule_set_is_generous(builder->rule_set),
                              .names_judge = names_judge,
                              .at = builder->at,
                              .decision = builder->rule_set->decision,
                              .is_own = builder->layer.node != NULL && builder->layer.base == NULL &&
                                        builder->preset == NULL,
                              .is_from_option = builder->layer.node == NULL};
    if (!finished.is_generous)
        KM_TRY(finish_allow_rule(builder, err));
    if (builder->rule->rate != NULL)
        km_name_rate(builder);
    km_rule_set_add(builder->rule_set, builder->arena, builder->rule);
    KM_APPEND(&builder->scratch, builder->draft->rules, builder->draft->rule_count, finished);
    return KM_OK;
}

static KM_RESULT read_rule(km_builder *builder, const km_node *node, km_rule_set *set, km_error *err) {
    begin_rule(builder, set, km_rule_place(builder));
    if (node->kind == KM_NODE_MAP)
        KM_TRY(km_read_fields(builder, node, "a rule", fields, KM_COUNT(fields), err));
    else
        KM_TRY(km_read_field(builder, node, &(km_field){builder->key, .text = read_host}, err));
    const km_rule *rule = builder->rule;
    bool names_judge = km_node_get(node, "judge") != NULL;
    KM_TRY(finish_rule(builder, names_judge, err));
    for (size_t i = 0; rule->registry != NULL && i < rule->registry->file_host_count; i++) {
        KM_TRY(km_begin_file_host_rule(builder, rule, i, err));
        KM_TRY(finish_rule(builder, names_judge, err));
    }
    return KM_OK;
}

KM_RESULT km_read_allow_rule(km_builder *builder, const km_node *node, km_error *err) {
    return read_rule(builder, node, builder->draft->allow, err);
}

KM_RESULT km_read_deny_rule(km_builder *builder, const km_node *node, km_error *err) {
    return read_rule(builder, node, builder->draft->deny, err);
}

KM_RESULT km_read_escalate_rule(km_builder *builder, const km_node *node, km_error *err) {
    return read_rule(builder, node, builder->draft->escalate, err);
}

KM_RESULT km_add_option_rule(km_builder *builder, const char *option, km_slice host, bool is_exact,
                             km_error *err) {
    begin_rule(builder, builder->draft->allow, option);
    KM_TRY(read_host(builder, host, err));
    if (is_exact)
        narrow_to_exact_host(builder);
    return finish_rule(builder, false, err);
}

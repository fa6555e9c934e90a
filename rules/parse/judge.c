/* `judge`, at the top and on a task, and what a task that asks the judge can't also do. */
#include "rules/parse/fields.h"
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

enum { DEFAULT_TIMEOUT_MS = 35000 }; /* CrabTrap gives its model 30 s */

static KM_RESULT read_proxy(km_builder *builder, km_slice text, km_error *err) {
    km_policy *policy = builder->policy;
    km_slice scheme = KM_SLICE("http://");
    km_slice authority = km_slice_skip(text, scheme.len);
    if (km_slice_ends(authority, KM_SLICE("/")))
        authority.len--;
    if (!km_slice_eq_nocase(km_slice_take(text, scheme.len), scheme) ||
        !km_authority_parse(authority, &policy->judge.proxy_host, &policy->judge.proxy_port))
        return km_fail(err, KM_E_POLICY,
                       "'judge.proxy' is http://HOST[:PORT], with no path or user; a token goes in 'auth'");
    if (policy->judge.proxy_port == 0)
        policy->judge.proxy_port = km_web_ports[1];
    policy->judge.has_proxy = true;
    return km_refuse_metadata(km_host_slice(&policy->judge.proxy_host), err);
}

static KM_RESULT read_auth(km_builder *builder, km_slice text, km_error *err) {
    builder->policy->judge.auth = km_begin_login(builder, "judge.auth");
    return km_parse_source(builder, text, &builder->secret->from, err);
}

static KM_RESULT read_ca(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_file_path(builder, text, &builder->policy->judge.ca_path, err);
}

static KM_RESULT read_return(km_builder *builder, km_slice text, km_error *err) {
    km_host host;
    uint16_t port = 0;
    if (!km_authority_parse(text, &host, &port) || !host.is_literal || port == 0)
        return km_fail(err, KM_E_POLICY,
                       "'judge.return' is the ADDRESS:PORT to listen on, as in 192.0.2.7:443, not '%.*s'",
                       KM_QUOTED(text));
    KM_TRY(km_refuse_metadata(km_host_slice(&host), err));
    if (builder->policy->ca_folder == NULL)
        return km_fail(
            err, KM_E_POLICY,
            "'judge.return' needs a lasting CA for the judge to trust; make one with 'keymoat ca init "
            "DIR' and add 'ca: DIR' at the top of the policy");
    KM_AUTO(km_buffer_drop) km_buffer address = {0};
    km_authority_format(&host, port, &address);
    builder->policy->judge.return_address = km_arena_text(builder->arena, km_buffer_slice(&address));
    return KM_OK;
}

static KM_RESULT read_trusted(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->policy->judge.is_trusted, err);
}

static KM_RESULT read_timeout(km_builder *builder, km_slice text, km_error *err) {
    uint64_t *ms = &builder->policy->judge.timeout_ms;
    KM_TRY(km_amount_parse(KM_AMOUNT_TIME, builder->key, text, ms, err));
    return *ms > 0 ? KM_OK
                   : km_fail(err, KM_E_POLICY, "'judge.timeout' can't be zero; give a time such as 35s");
}

KM_RESULT km_read_judge(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"proxy", .text = read_proxy, .flags = KM_REQUIRED},
        {"auth", .text = read_auth},
        {"ca", .text = read_ca},
        {"return", .text = read_return},
        {"trusted", .text = read_trusted},
        {"timeout", .text = read_timeout},
    };
    builder->policy->judge.timeout_ms = DEFAULT_TIMEOUT_MS;
    return km_read_fields(builder, node, "'judge'", fields, KM_COUNT(fields), err);
}

KM_RESULT km_parse_judge_flag(const km_builder *builder, km_slice text, bool *out, km_error *err) {
    KM_TRY(km_parse_flag(builder, text, out, err));
    if (*out && !builder->policy->judge.has_proxy)
        return km_fail(err, KM_E_POLICY,
                       "'judge: true' needs a judge; add 'judge: {proxy: URL}' at the top of the policy");
    return KM_OK;
}

KM_RESULT km_read_task_judge(km_builder *builder, km_slice text, km_error *err) {
    km_task_draft *draft = builder->draft;
    draft->judge_at = builder->at;
    KM_TRY(km_parse_judge_flag(builder, text, &draft->task->judges_all, err));
    if (!draft->task->judges_all && draft->parent != NULL && draft->parent->task->judges_all)
        return km_fail(
            err, KM_E_POLICY,
            "a tool can't switch off its task's judge; put 'judge: true' on the other tools instead");
    return KM_OK;
}

static bool shares_traffic(const km_rule *rule, bool is_generous, const km_secret_spec *secret) {
    for (const km_host_pattern *host = secret->hosts; host < secret->hosts + secret->host_count; host++)
        if ((host->port == 0 || km_rule_covers_port(rule, host->port)) &&
            km_host_patterns_meet(host, &rule->host, is_generous))
            return true;
    return false;
}

/* `judged` is NULL where the whole task is. */
static KM_RESULT refuse_keys_for_judge(const km_builder *builder, const km_rule_draft *judged,
                                       km_error *err) {
    const km_task *task = builder->draft->task;
    if (builder->policy->judge.return_address != NULL || builder->policy->judge.is_trusted)
        return KM_OK;
    for (size_t i = 0; i < task->secret_count; i++)
        if (judged == NULL || shares_traffic(judged->rule, judged->is_generous, task->secrets[i]))
            return km_fail(
                err, KM_E_POLICY,
                "the judge would see the real key of %s in %s; set 'judge.return', so that it sees "
                "only fakes, or say 'trusted: true' under 'judge'",
                task->secrets[i]->name, task->title);
    return KM_OK;
}

static KM_RESULT check_rule(km_builder *builder, const km_rule_draft *drafted, km_error *err) {
    km_task *task = builder->draft->task;
    const km_rule *rule = drafted->rule;
    builder->at = drafted->at;
    if (task->judges_all && rule->protocol != KM_PROTOCOL_HTTP && !drafted->names_judge)
        return km_fail(
            err, KM_E_POLICY,
            "%s has 'judge: true', but the judge would never see what the %s rule %s relays; if that "
            "is meant, give the rule 'judge: false'",
            task->title, km_protocol_name(rule->protocol), rule->name);
    task->uses_judge |= rule->needs_judge;
    return rule->needs_judge ? refuse_keys_for_judge(builder, drafted, err) : KM_OK;
}

KM_RESULT km_settle_judge(km_builder *builder, km_error *err) {
    const km_task_draft *draft = builder->draft;
    if (!builder->policy->judge.has_proxy)
        return KM_OK;
    draft->task->uses_judge = draft->task->judges_all;
    if (draft->task->judges_all) {
        builder->at = draft->judge_at;
        KM_TRY(refuse_keys_for_judge(builder, NULL, err));
    }
    for (const km_task_draft *owner = draft; owner != NULL; owner = owner->parent)
        for (size_t i = 0; i < owner->rule_count; i++)
            if (km_rule_holds_for(draft, owner, &owner->rules[i]))
                KM_TRY(check_rule(builder, &owner->rules[i], err));
    return KM_OK;
}

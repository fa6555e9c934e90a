/* Secrets whose key can never be sent. */
#include "rules/decide.h"
#include "rules/warn/warn.h"

enum { HTTPS_PORT = 443, HTTP_PORT = 80, PORTS_TRIED = 64 };

/* How far a key gets, in rising order. */
typedef enum { ON_TASK_WITH_TOOLS, NO_HOST, ONLY_PLAIN_HTTP, REACHES } reach;

/* An item of a task's `secrets`. A base's is read by each task that extends it, and one that can use it is
 * enough. */
typedef struct {
    const km_node *node;
    const km_task *task; /* the first in which it gets this far */
    reach best;
} mention;

typedef struct {
    km_review *review;
    km_index used, mentions_by_node, wildcards_by_draft;
    mention **mentions;
    size_t mention_count;
} survey;

static reach reach_port(const km_task *task, const km_secret_spec *secret, const km_host *host,
                        uint16_t port) {
    km_verdict verdict;
    km_decide_connection(task, host, port, &verdict);
    if (verdict.decision == KM_DENY || verdict.protocol != KM_PROTOCOL_HTTP)
        return NO_HOST;
    return port == HTTP_PORT && !secret->allows_plaintext ? ONLY_PLAIN_HTTP : REACHES;
}

/* A secret's host without a port is on whichever the rules open. */
static reach reach_host(const km_task *task, const km_secret_spec *secret, const km_host *host,
                        uint16_t port) {
    reach best = reach_port(task, secret, host, port != 0 ? port : HTTPS_PORT);
    const km_rule_set *const sets[] = {task->allow, task->escalate};
    size_t tried = 0;
    for (size_t i = 0; port == 0 && i < KM_COUNT(sets); i++) {
        km_host_rules found;
        km_rule_set_find(sets[i], host, &found);
        for (const km_rule_list *const *list = found.lists; list < found.lists + found.count; list++)
            for (const km_rule *const *rule = (*list)->rules; rule < (*list)->rules + (*list)->count; rule++)
                for (size_t j = 0; j < (*rule)->port_count; j++) {
                    if (best == REACHES || tried++ == PORTS_TRIED)
                        return REACHES;
                    reach next = reach_port(task, secret, host, (*rule)->ports[j]);
                    best = KM_MAX(best, next);
                }
    }
    return best;
}

/* Each name that has a host of an `allow` or `escalate` rule beneath it. */
static const km_index *parents_of_hosts(survey *self, const km_task_draft *draft) {
    km_index *parents = km_noted(&self->wildcards_by_draft, draft);
    if (parents != NULL)
        return parents;
    parents = KM_ARENA_NEW(self->review->arena, km_index);
    km_note(self->review, &self->wildcards_by_draft, draft, parents);
    for (size_t i = 0; i < draft->rule_count; i++) {
        km_slice name = draft->rules[i].rule->host.name;
        for (km_slice_cut(&name, '.'); draft->rules[i].decision != KM_DENY && name.len > 0;
             km_slice_cut(&name, '.'))
            km_index_put(parents, self->review->arena, name, draft);
    }
    return parents;
}

static bool has_rule_under(survey *self, const km_task_draft *draft, km_slice name) {
    return km_index_get(parents_of_hosts(self, draft), name) != NULL ||
           (draft->parent != NULL && (draft->allow->base != NULL || draft->parent->escalate->count > 0) &&
            km_index_get(parents_of_hosts(self, draft->parent), name) != NULL);
}

static bool is_named_by_a_tool(const km_task_draft *draft, const km_secret_spec *secret) {
    for (size_t i = 0; i < draft->task->tool_count; i++) {
        const km_task_draft *tool = km_index_get(&draft->tools, km_slice_of(draft->task->tools[i].tool));
        if (km_index_get(&tool->secret_names, km_slice_of(secret->name)) != NULL)
            return true;
    }
    return false;
}

static reach reach_of(survey *self, const km_task_draft *draft, const km_secret_spec *secret) {
    if (draft->task->has_tools)
        return is_named_by_a_tool(draft, secret) ? REACHES : ON_TASK_WITH_TOOLS;
    reach best = NO_HOST;
    for (size_t i = 0; i < secret->host_count && best != REACHES; i++) {
        const km_host_pattern *wanted = &secret->hosts[i];
        km_host host = km_any_host_under(wanted->name);
        if (wanted->covers_itself ? !km_host_parse(wanted->name, &host)
                                  : has_rule_under(self, draft, wanted->name))
            return REACHES;
        reach next = reach_host(draft->task, secret, &host, wanted->port);
        best = KM_MAX(best, next);
    }
    return best;
}

static void weigh(survey *self, const km_task_draft *draft, const km_node *item) {
    const km_secret_spec *secret = km_index_get(&draft->secret_names, item->text);
    mention *noted = km_noted(&self->mentions_by_node, item);
    if (secret == NULL || (noted != NULL && noted->best == REACHES))
        return;
    mention now = {item, draft->task, reach_of(self, draft, secret)};
    if (noted == NULL) {
        noted = KM_ARENA_NEW(self->review->arena, mention);
        km_note(self->review, &self->mentions_by_node, item, noted);
        KM_APPEND(self->review->arena, self->mentions, self->mention_count, noted);
    }
    if (noted->node == NULL || now.best > noted->best)
        *noted = now;
}

static void survey_task(survey *self, const km_task_draft *draft) {
    for (size_t i = 0; i < draft->task->secret_count; i++)
        km_note(self->review, &self->used, draft->task->secrets[i], draft);
    /* A template's rules are only a start. */
    if (km_index_get(&self->review->builder->drafts, km_slice_of(draft->task->name)) == NULL)
        return;
    for (size_t i = 0; i < draft->layer_count; i++) {
        const km_node *list = km_node_get(draft->layers[i].node, "secrets");
        if (list != NULL && list->kind == KM_NODE_TEXT)
            weigh(self, draft, list);
        for (const km_node *item = list != NULL ? list->first : NULL; item != NULL; item = item->next)
            weigh(self, draft, item);
    }
}

static void report(km_review *review, const mention *found) {
    km_position at = found->node->position;
    const char *name = found->node->text.ptr;
    const char *task = found->task->title;
    if (found->best == ON_TASK_WITH_TOOLS)
        km_warn(review, at, "no tool of %s gets %s: a tool has only the secrets that it names itself", task,
                name);
    else if (found->best == NO_HOST)
        km_warn(review, at, "%s can't use %s: its rules let no request reach that secret's hosts", task,
                name);
    else if (found->best == ONLY_PLAIN_HTTP)
        km_warn(
            review, at,
            "%s can't use %s: it reaches that secret's hosts only on port 80, and a key needs TLS unless it "
            "has 'plaintext: true'",
            task, name);
}

void km_warn_of_secrets(km_review *review) {
    const km_builder *builder = review->builder;
    survey self = {.review = review};
    for (size_t i = 0; i < builder->all_draft_count; i++)
        survey_task(&self, builder->all_drafts[i]);
    for (size_t i = 0; i < self.mention_count; i++)
        report(review, self.mentions[i]);
    for (size_t i = 0; i < builder->policy->secret_count; i++) {
        const km_secret_spec *secret = &builder->secrets[i];
        const km_node *node = km_index_get(&builder->secret_nodes, km_slice_of(secret->name));
        if (node != NULL && km_noted(&self.used, secret) == NULL)
            km_warn(review, node->key->position,
                    "no task uses the secret %s; name it under a task's 'secrets'", secret->name);
    }
}

#include "rules/git/rule.h"

#include "base/text.h"
#include "rules/conditions.h"
#include "rules/verdict.h"

enum { MAX_QUOTED_REF = 120 };

static const km_rule *first_rule(const km_question *asked, km_rule_test *test) {
    const km_rule *rule = km_host_rules_first(asked->allow, test, asked);
    return rule != NULL ? rule : km_host_rules_first(asked->escalate, test, asked);
}

static bool guards_port(const km_rule *rule, const void *asked) {
    return rule->git != NULL && km_question_has_port(asked, rule);
}

static bool covers_push(const km_rule *rule, const void *asked) {
    return rule->git != NULL && km_question_may_mean(asked, rule);
}

static bool forbids_push(const km_rule *rule, const void *asked) {
    return covers_push(rule, asked) && rule->git->push_count == 0;
}

static km_git_endpoint endpoint_of(const km_question *asked) {
    if (asked->path == NULL || first_rule(asked, guards_port) == NULL)
        return KM_GIT_NO_ENDPOINT;
    return km_git_endpoint_of(asked->request, asked->path);
}

static void classify(const km_question *asked, void *endpoint) {
    *(km_git_endpoint *)endpoint = endpoint_of(asked);
}

km_git_endpoint km_git_classify(const km_task *task, const km_request_facts *request) {
    km_git_endpoint endpoint = KM_GIT_NO_ENDPOINT;
    if ((task->conditions & KM_CONDITION_GIT) != 0)
        km_question_ask(km_question_of(task, request), classify, &endpoint);
    return endpoint;
}

void km_git_refuse_odd(const km_task *task, const km_request_facts *request, km_verdict *out) {
    km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED,
                    "%s has a git rule for %s, so a request that names a git service must be as git sends it",
                    request->host->text, task->title);
}

/* A server knows one repository by several paths, so one that no rule names is not left to a broader rule. */
static void screen_push(const km_question *asked, void *verdict) {
    const char *host = asked->host->text;
    const km_rule *forbidding = first_rule(asked, forbids_push);
    if (forbidding != NULL) {
        km_verdict_deny(verdict, KM_E_REQUEST_NOT_ALLOWED,
                        "a push to %s is not allowed for %s: rule %s allows only fetches", host,
                        asked->task->title, forbidding->name);
        km_verdict_set_rule(verdict, forbidding->name);
    } else if (first_rule(asked, covers_push) == NULL) {
        km_verdict_deny(verdict, KM_E_REQUEST_NOT_ALLOWED,
                        "a push to %s is not allowed for %s: no git rule names this repository", host,
                        asked->task->title);
    }
}

void km_git_screen(const km_question *asked, km_verdict *out) {
    if ((asked->task->conditions & KM_CONDITION_GIT) == 0)
        return;
    km_git_endpoint endpoint = endpoint_of(asked);
    if (endpoint == KM_GIT_PUSH)
        screen_push(asked, out);
    else if (endpoint == KM_GIT_ODD_PUSH && (asked->method & (KM_METHOD_GET | KM_METHOD_HEAD)) == 0)
        km_git_refuse_odd(asked->task, asked->request, out);
}

void km_git_foresee_push(const km_task *task, const km_request_facts *listing, km_verdict *out) {
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    km_buffer_add(&path, km_slice_take(listing->path, listing->path.len - KM_GIT_LISTING_PATH.len));
    km_buffer_add_text(&path, "/" KM_GIT_PUSH_SERVICE);
    km_request_facts push = *listing;
    push.method = KM_SLICE("POST");
    push.path = km_buffer_slice(&path);
    km_question_ask(km_question_of(task, &push), screen_push, out);
}

typedef struct {
    const km_push_list *list;
    const km_rule *rule; /* these two once one refuses */
    const char *ref;
} inquiry;

static bool allows_ref(const km_git_rule *git, const char *ref) {
    km_slice name = km_slice_skip(km_slice_of(ref), KM_REFS_PREFIX.len);
    for (size_t i = 0; i < git->push_count; i++)
        if (km_glob_matches_name(&git->push[i], name))
            return true;
    return false;
}

static bool allows_list(const km_rule *rule, void *user) {
    inquiry *asked = user;
    const km_push_list *list = asked->list;
    const char *refused = list->deleted;
    for (size_t i = 0; i < list->refs.count && refused == NULL; i++)
        if (!allows_ref(rule->git, list->refs.items[i]))
            refused = list->refs.items[i];
    if (refused != NULL || list->flaw != NULL)
        *asked = (inquiry){list, rule, refused};
    return asked->rule == NULL;
}

/* Whole or not at all: a part of a key would slip past the log's mask. */
static const char *quote_ref(const char *ref, km_buffer *space) {
    km_text_add_printable(space, km_slice_of(ref));
    return km_buffer_len(space) <= MAX_QUOTED_REF ? km_buffer_text(space) : "a ref with a long name";
}

void km_git_decide_push(const km_task *task, const km_request_facts *request, const km_push_list *list,
                        km_verdict *out) {
    inquiry asked = {.list = list};
    km_conditions_visit(task, request, KM_CONDITION_GIT, allows_list, &asked);
    if (asked.rule == NULL)
        return;
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    if (list->flaw != NULL)
        km_verdict_deny(out, list->code, "this push is not allowed for %s: %s", task->title, list->flaw);
    else if (list->deleted != NULL)
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED, "deleting %s is not allowed for %s",
                        quote_ref(asked.ref, &space), task->title);
    else
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED, "a push to %s is not allowed for %s, only to %s",
                        quote_ref(asked.ref, &space), task->title, asked.rule->git->listing);
    km_verdict_set_rule(out, asked.rule->name);
}

#include "rules/question.h"

km_question km_question_of(const km_task *task, const km_request_facts *request) {
    return (km_question){.task = task,
                         .host = request->host,
                         .has_port = true,
                         .port = request->port,
                         .request = request,
                         .method = km_method_find(request->method)};
}

/* Not inlined, so that other requests don't pay for its large frame. */
__attribute__((noinline)) static void ask_with_path(km_question asked, km_question_fn *answer, void *user) {
    km_path path;
    asked.path_flaw = km_path_read(asked.request->path, &path);
    asked.path = asked.path_flaw == NULL ? &path : NULL;
    answer(&asked, user);
}

void km_question_ask(km_question asked, km_question_fn *answer, void *user) {
    km_host_rules allow;
    km_host_rules deny;
    km_host_rules escalated;
    km_rule_set_find(asked.task->allow, asked.host, &allow);
    km_rule_set_find(asked.task->deny, asked.host, &deny);
    km_rule_set_find(asked.task->escalate, asked.host, &escalated);
    asked.allow = &allow;
    asked.deny = &deny;
    asked.escalate = &escalated;
    if (asked.request != NULL && (allow.names_paths || deny.names_paths || escalated.names_paths))
        ask_with_path(asked, answer, user);
    else
        answer(&asked, user);
}

bool km_question_has_port(const km_question *asked, const km_rule *rule) {
    return asked->has_port ? km_rule_covers_port(rule, asked->port) : rule->port_count == 0;
}

bool km_question_has_path(const km_question *asked, const km_glob *paths, size_t count) {
    for (size_t i = 0; asked->path != NULL && i < count; i++)
        if (km_glob_matches(&paths[i], asked->path))
            return true;
    return count == 0;
}

bool km_question_may_mean(const km_question *asked, const km_rule *rule) {
    return km_question_has_port(asked, rule) &&
           (rule->methods == 0 || (km_rule_generous_methods(rule) & asked->method) != 0) &&
           km_question_has_path(asked, rule->generous_paths, rule->path_count);
}

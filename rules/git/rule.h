/* What `git` rules allow. Once a host has one, no other rule can allow a push to it. */
#pragma once

#include "rules/git/endpoint.h"
#include "rules/git/push.h"
#include "rules/question.h"

/* Refs are matched as paths are, from the slash that follows this. */
#define KM_REFS_PREFIX KM_SLICE("refs")

typedef struct km_git_rule {
    const km_glob *push; /* none if it allows only fetches */
    size_t push_count;
    const char *listing; /* of those, for a reason */
} km_git_rule;

/* KM_GIT_NO_ENDPOINT unless its host and port have a `git` rule. */
km_git_endpoint km_git_classify(const km_task *task, const km_request_facts *request);

/* Each of these leaves the verdict alone, unless it refuses. */

/* Refuses what may be a push, if no list of refs could make it allowed. */
void km_git_screen(const km_question *asked, km_verdict *out);
/* For a KM_GIT_LISTING that asks to push: would the push be refused so? */
void km_git_foresee_push(const km_task *task, const km_request_facts *listing, km_verdict *out);
/* For a KM_GIT_PUSH, whose list is over. */
void km_git_decide_push(const km_task *task, const km_request_facts *request, const km_push_list *list,
                        km_verdict *out);
void km_git_refuse_odd(const km_task *task, const km_request_facts *request, km_verdict *out);

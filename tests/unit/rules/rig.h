/* Policies from text, and decisions on them in a form that a table can hold. */
#pragma once

#include "rules/sample.h"
#include "tests/unit/base/rig.h"

/* A policy whose default task is the inside of a YAML flow map. */
#define TASK(keys) "{version: 1, tasks: {default: {" keys "}}}"
#define POLICY KM_AUTO(km_policy_drop) const km_policy

/* The file is p.yaml in /etc/keymoat, and the home is /home/u. `text` may be NULL for no file. */
km_status rig_parse(const char *text, const km_policy_options *options, const km_policy **out, km_error *err);
km_status rig_parse_bytes(km_slice text, const km_policy_options *options, const km_policy **out,
                          km_error *err);
const km_policy *rig_policy(const char *text);
const km_policy *rig_policy_with(const char *text, const km_policy_options *options);
const km_task *rig_task(const km_policy *policy);
km_host rig_host(const char *text);

void rig_refused(km_slice text, const char *cause);
/* Each case is a policy and a part of its error. */
void rig_all_refused(const char *const (*cases)[2], size_t count);
#define REFUSED(cases) rig_all_refused(cases, KM_COUNT(cases))

/* A km_strings that borrows its words, and lasts as long as the block. */
#define WORDS(...)                                                                                           \
    ((km_strings){(char **)(const char *[]){__VA_ARGS__, NULL}, KM_COUNT(((const char *[]){__VA_ARGS__}))})
/* `words` has a space between each two. */
void rig_expect_strings(const km_strings *list, const char *words);

/* A file that the name means, called by that name. */
#define NAMED(name) ((km_program){.path = (char *)"/bin/" name, .names = WORDS(name), .called = WORDS(name)})
#define GIT(...) ((km_exec_facts){.argv = WORDS("git", ##__VA_ARGS__), .program = NAMED("git")})

/* `request` is METHOD URL. */
km_verdict rig_decide(const km_policy *policy, const char *request);
km_verdict rig_decide_secret(const km_secret_spec *secret, const char *request);

typedef struct {
    const char *request;
    const char *outcome; /* the code, then the rule if there is one */
} rig_case;

void rig_expect(const km_policy *policy, const km_task *task, const rig_case *cases, size_t count);
#define EXPECT(policy, ...) EXPECT_IN(policy, rig_task(policy), __VA_ARGS__)
#define EXPECT_IN(policy, task, ...)                                                                         \
    do {                                                                                                     \
        const rig_case cases_[] = {__VA_ARGS__};                                                             \
        rig_expect(policy, task, cases_, KM_COUNT(cases_));                                                  \
    } while (0)

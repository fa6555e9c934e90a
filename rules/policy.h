/* A policy: an immutable, counted snapshot of the policy file and the options that add to it. */
#pragma once

#include "base/host.h"
#include "base/status.h"
#include "base/strings.h"
#include "rules/caps.h"
#include "rules/monitor.h"
#include "rules/scope.h"
#include "rules/secret_spec.h"

#define KM_POLICY_MAX_BYTES KM_MIB(8)
#define KM_DEFAULT_TASK "default"

typedef struct km_rule_set km_rule_set;
typedef struct km_command_rule km_command_rule;

/* HTTP is inspected. The others are relayed unread: `tcp` is any bytes, `tls` is named by its SNI. */
typedef enum { KM_PROTOCOL_HTTP, KM_PROTOCOL_TCP, KM_PROTOCOL_TLS } km_protocol;

typedef struct {
    const char *name, *value;
} km_variable;

typedef struct km_task {
    const char *name;
    const char *title; /* for reasons: "task ci", or "task ci (tool build)" */
    const km_secret_spec *const *secrets;
    size_t secret_count;
    const km_rule_set *allow, *deny;
    bool relays_tcp, relays_tls; /* it has a rule of that protocol */
    const km_range *private_ranges;
    size_t private_count;
    const char *const *env_pass;
    size_t env_pass_count;
    const km_variable *env_set;
    size_t env_set_count;
    const char *tool; /* NULL, or the tool that narrows task `name` to this */
    km_caps caps;
    km_threshold monitor[KM_SIGNAL_COUNT]; /* defaults included */
    km_files_scope files;
    km_command_scope commands;
    const km_command_rule *command_rules;
    size_t command_rule_count;
    km_isolation isolation;
    bool has_tools; /* there is a `tools` key, if only an empty one: nothing runs under the task itself */
    const struct km_task *tools;
    size_t tool_count;
} km_task;

typedef struct {
    km_address address;
    uint16_t port;
} km_dns_server;

/* An entry of `upstream.hosts`. */
typedef struct {
    const char *name;
    const km_address *addresses;
    size_t address_count;
} km_pinned_host;

/* A request written as METHOD and URL, for `tests` and `explain`. */
typedef struct {
    char method[32];
    km_host host;
    uint16_t port;
    bool is_tls;
    bool is_connection; /* CONNECT tcp:// or tls://: not HTTP, and so with no path */
    km_slice path;
} km_sample_request;

/* An entry of `tests`. */
typedef struct {
    const char *text; /* its `request` or `command`, as written */
    km_sample_request request;
    km_strings command;  /* empty if it is a request */
    const km_task *task; /* or the tool that it names */
    bool expects_allow;
    unsigned line, column;
} km_policy_test;

typedef struct {
    const char *path; /* absolute, or NULL without a file */
    char hash[65];    /* SHA-256 in hex, of the file and the options */
    const km_secret_spec *secrets;
    size_t secret_count;
    const km_task *tasks;
    size_t task_count;
    struct {
        const char *ca_path; /* absolute, or NULL */
        const km_dns_server *dns;
        size_t dns_count;
        const km_pinned_host *hosts;
        size_t host_count;
        bool has_proxy;
        km_host proxy_host;
        uint16_t proxy_port;
        const km_secret_spec *proxy_auth; /* gives USER:PASSWORD, or NULL; it is not among `secrets` */
        bool resolves_at_proxy;
    } upstream;
    km_range made_up_range; /* `dns.range`: IPv4, with at least 256 addresses */
    const km_policy_test *tests;
    size_t test_count;
} km_policy;

/* `run`'s options. They add to `task` (NULL for "default") or to its `tool`, and create the default task. */
typedef struct {
    const char *task, *tool;
    km_strings allow, secrets, private_ranges, env, caps, read, write;
    const char *home;      /* --home */
    const char *user_home; /* what "~" stands for when there is no file, or NULL */
} km_policy_options;

typedef struct {
    km_slice text;
    const char *name; /* as errors show it */
    const char *path; /* absolute; relative paths in the policy start at its folder */
    const char *home; /* what "~/" stands for, or NULL */
} km_policy_file;

/* `file` is NULL for the empty policy. Errors in it read FILE:LINE:COLUMN: cause, with KM_E_POLICY. */
KM_RESULT km_policy_parse(const km_policy_file *file, const km_policy_options *options, const km_policy **out,
                          km_error *err);
/* Any thread may retain and release. Releasing NULL does nothing. */
const km_policy *km_policy_retain(const km_policy *policy);
void km_policy_release(const km_policy *policy);
void km_policy_drop(const km_policy **policy);

/* An unknown task is an error that lists the known ones. */
KM_RESULT km_policy_task(const km_policy *policy, const char *name, const km_task **out, km_error *err);
/* What a run is held to: the task, or its tool. A tool that is unknown, or missing (NULL) where the task has
 * tools, fails with KM_E_NO_SCOPE; `out` is then the task, under which nothing may run. */
KM_RESULT km_policy_scope(const km_policy *policy, const char *task, const char *tool, const km_task **out,
                          km_error *err);
/* Every source, whatever its task: each secret's two, of which either may be NONE, and the upstream proxy's.
 */
size_t km_policy_source_count(const km_policy *policy);
/* `secret` may be NULL. */
const km_source *km_policy_source(const km_policy *policy, size_t index, const km_secret_spec **secret);
/* Is it one of the task's secrets, or the upstream proxy's? */
bool km_task_loads(const km_policy *policy, const km_task *task, const km_secret_spec *secret);
const km_pinned_host *km_policy_pinned(const km_policy *policy, const km_host *host);

/* As a policy and the log spell it. */
const char *km_protocol_name(km_protocol protocol);

/* A policy: an immutable, counted snapshot of the policy file and the options that add to it. */
#pragma once

#include "base/host.h"
#include "base/status.h"
#include "base/strings.h"
#include "rules/audit_settings.h"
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

/* Whatever is not ALLOW refuses, unless it is ESCALATE and a person then approves. */
typedef enum { KM_DENY, KM_ALLOW, KM_ESCALATE } km_decision;

/* What a rule may ask of the requests that it covers. */
typedef enum {
    KM_CONDITION_RATE = 1 << 0,
    KM_CONDITION_GIT = 1 << 1,
    KM_CONDITION_REGISTRY = 1 << 2,
    KM_CONDITION_JSON = 1 << 3,
} km_condition;
typedef unsigned km_conditions;

typedef struct {
    const char *name, *value;
} km_variable;

/* Of these secrets, which may each be optional, a run must have one. */
typedef struct {
    const char *preset;
    const km_secret_spec *const *secrets;
    size_t secret_count;
} km_key_need;

/* The user's own programs, which a preset asks for their registry. */
typedef enum { KM_CLIENT_NONE, KM_CLIENT_NPM, KM_CLIENT_PIP, KM_CLIENT_COUNT } km_package_client;

typedef struct km_task {
    const char *name;
    const char *title; /* for reasons: "task ci", or "task ci (tool build)" */
    const km_secret_spec *const *secrets;
    size_t secret_count;
    km_strings presets; /* that it uses; a tool doesn't list its task's */
    const km_key_need *key_needs;
    size_t key_need_count;
    const km_rule_set *allow, *deny, *escalate;
    bool escalates_otherwise;
    bool is_learning; /* --learn: what no rule names is allowed */
    uint64_t approval_timeout_ms;
    bool judges_all;          /* it says `judge: true` */
    bool uses_judge;          /* it does, or one of its rules */
    km_conditions conditions; /* none of its rules has another */
    km_strings users; /* account names or numeric ids; none means the server's own. A tool has its task's */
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
    km_decision expected;
    km_slice body;      /* of the request; empty unless it has one */
    bool names_removed; /* it says how many parts of that are removed */
    uint64_t removed;
    const char *path; /* of the file that has it */
    unsigned line, column;
} km_policy_test;

typedef struct {
    const char *path; /* absolute, or NULL without a file */
    km_strings files; /* what else steers it, absolute: included files, and where more were looked for */
    char hash[65];    /* SHA-256 in hex, of the files and the options */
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
    struct {
        bool has_proxy; /* there is a judge */
        km_host proxy_host;
        uint16_t proxy_port;
        const km_secret_spec *auth; /* or NULL; it is not among `secrets` */
        const char *ca_path;        /* absolute, or NULL */
        const char *return_address; /* ADDRESS:PORT, with IPv6 in brackets; or NULL */
        bool is_trusted;
        uint64_t timeout_ms;
    } judge;
    km_audit_settings audit;
    const char *ca_folder;      /* of the lasting CA; absolute, or NULL */
    const km_token_url *notify; /* or NULL. Its target may be a secret: never show it */
    km_strings admins;          /* as a task's `users` */
    km_strings revoked;         /* token ids, as 16 hex digits in lower case */
    km_range made_up_range;     /* `dns.range`: IPv4, with at least 256 addresses */
    const km_policy_test *tests;
    size_t test_count;
    bool asks[KM_CLIENT_COUNT]; /* a preset needs that entry of the options' `registries` */
} km_policy;

/* Supplies the files of `include`, since nothing in this folder opens one. */
typedef struct km_includer {
    /* Adds the absolute paths that `pattern` matches from `folder`, sorted, and where else it looked. */
    km_status (*find)(struct km_includer *self, const char *folder, const char *pattern, km_strings *paths,
                      km_strings *searched, km_error *err);
    km_status (*read)(struct km_includer *self, const char *path, km_buffer *text, km_error *err);
} km_includer;

/* `run`'s options. They add to `task` (NULL for "default") or to its `tool`, and create the default task. */
typedef struct {
    const char *task, *tool;
    km_strings use, allow, secrets, private_ranges, env, caps, read, write;
    const char *home;      /* --home */
    bool learns;           /* --learn */
    const char *user_home; /* what "~" stands for when there is no file, or NULL */
    bool keeps_home;       /* under `files` and `commands`, "~" is left for each launcher to expand */
    km_includer *includer; /* without one, `include` is an error */
    km_strings *warnings;  /* NULL, or gets a FILE:LINE:COLUMN line for each likely mistake in the policy */
    const char *registries[KM_CLIENT_COUNT]; /* URLs; a preset without its own allows no real host */
} km_policy_options;

/* Is there anything in them to add to a task? */
bool km_policy_options_add(const km_policy_options *options);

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
/* Every source, whatever its task: each secret's two, of which either may be NONE, the upstream proxy's and
 * the judge's. */
size_t km_policy_source_count(const km_policy *policy);
/* `secret` may be NULL. */
const km_source *km_policy_source(const km_policy *policy, size_t index, const km_secret_spec **secret);
/* Is it one of the task's secrets, the upstream proxy's, or that of a judge that the task uses? */
bool km_task_loads(const km_policy *policy, const km_task *task, const km_secret_spec *secret);
/* Is it the upstream proxy's or the judge's, and so not among `secrets`? */
bool km_secret_is_for_proxy(const km_policy *policy, const km_secret_spec *secret);
const km_pinned_host *km_policy_pinned(const km_policy *policy, const km_host *host);

/* As a policy and the log spell it. */
const char *km_protocol_name(km_protocol protocol);

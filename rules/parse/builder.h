/* A policy while it is being built, from the file and then from the options. */
#pragma once

#include "base/buffer.h"
#include "rules/parse/document.h"
#include "rules/rule_set.h"
#include "rules/snapshot.h"

typedef struct {
    const km_rule *rule;
    bool is_deny;
    km_position at;
} km_rule_draft;

typedef struct {
    km_task *task;
    km_rule_set *allow, *deny;
    const km_rule_draft *rules; /* of both sets */
    size_t rule_count;
    km_index rule_ids;
    km_index secrets, passed, set; /* its variables, by where each gets its value */
} km_task_draft;

typedef struct {
    km_snapshot *snapshot;
    km_policy *policy;
    km_arena *arena;  /* the snapshot's */
    km_arena scratch; /* for what is not needed afterwards */
    const km_policy_file *file;
    const km_policy_options *options;

    /* Allocated whole at the start, since others point into them. */
    km_secret_spec *secrets;
    km_task *tasks;
    size_t file_secret_count; /* those after them come from options */

    km_index secrets_by_name, secrets_by_variable; /* the latter by name and by `env:` source */
    km_index drafts;

    /* What is being read. Readers report only a cause: the place is put before it from here. */
    km_position at;
    const char *key;
    km_secret_spec *secret;
    km_task_draft *draft;
    km_rule *rule;
    km_rule_set *rule_set;
    km_pinned_host *pinned;
    km_policy_test *test;
} km_builder;

/* The file and the options share the readers that take text. */
typedef km_status km_text_reader(km_builder *builder, km_slice text, km_error *err);
typedef km_status km_node_reader(km_builder *builder, const km_node *node, km_error *err);

/* secret.c */
KM_RESULT km_read_secret(km_builder *builder, const km_node *node, km_error *err);
/* Makes a secret with no hosts, whose key is in the variable of its name, the current one. */
KM_RESULT km_begin_secret(km_builder *builder, km_slice name, km_error *err);
KM_RESULT km_add_secret_host(km_builder *builder, km_slice text, km_error *err);
/* env:NAME or file:PATH, for the current secret. */
KM_RESULT km_read_source(km_builder *builder, km_slice text, km_error *err);

/* task.c */
KM_RESULT km_read_task(km_builder *builder, const km_node *node, km_error *err);
/* Makes an empty task the current one. */
void km_begin_task(km_builder *builder, km_slice name);
KM_RESULT km_add_task_secret(km_builder *builder, km_slice name, km_error *err);
KM_RESULT km_add_private_range(km_builder *builder, km_slice text, km_error *err);
KM_RESULT km_add_passed_variable(km_builder *builder, km_slice name, km_error *err);

/* rule.c */
KM_RESULT km_read_allow_rule(km_builder *builder, const km_node *node, km_error *err);
KM_RESULT km_read_deny_rule(km_builder *builder, const km_node *node, km_error *err);
KM_RESULT km_add_option_rule(km_builder *builder, const char *option, km_slice host, bool is_exact,
                             km_error *err);

/* overlap.c */
/* Fails if a `tcp` or `tls` rule of the current task would take traffic from another rule or a secret. */
KM_RESULT km_refuse_overlaps(km_builder *builder, km_error *err);

/* upstream_proxy.c */
KM_RESULT km_read_proxy_url(km_builder *builder, km_slice text, km_error *err);
KM_RESULT km_read_proxy_auth(km_builder *builder, km_slice text, km_error *err);
KM_RESULT km_read_resolve(km_builder *builder, km_slice text, km_error *err);

/* network.c */
KM_RESULT km_read_upstream(km_builder *builder, const km_node *node, km_error *err);
KM_RESULT km_read_dns(km_builder *builder, const km_node *node, km_error *err);

/* test.c */
KM_RESULT km_read_test(km_builder *builder, const km_node *node, km_error *err);

/* options.c */
KM_RESULT km_apply_options(km_builder *builder, km_error *err);
/* Adds bytes that differ whenever the options do; none if there are no options. */
void km_options_serialise(const km_policy_options *options, km_buffer *out);

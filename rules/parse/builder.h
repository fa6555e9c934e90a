/* A policy while it is being built, from the file and then from the options. */
#pragma once

#include "base/buffer.h"
#include "rules/command_rule.h"
#include "rules/parse/document.h"
#include "rules/presets/presets.h"
#include "rules/rule_set.h"
#include "rules/snapshot.h"

typedef struct {
    const km_rule *rule;
    bool is_generous; /* as its set is */
    bool names_judge; /* it has the key `judge`, true or false */
    km_position at;
    km_decision decision; /* of its set */
    bool is_own;          /* written in this task or tool: not in a base, a preset or an option */
    bool is_from_option;
} km_rule_draft;

typedef struct {
    km_position at;
    bool is_own;
} km_command_draft;

/* One file of the policy. */
typedef struct km_part {
    km_policy_file file;
    const km_node *root;
    bool has_tasks; /* other than templates */
    struct km_part *next;
} km_part;

static inline km_part *km_part_of(const km_node *node) {
    return KM_OWNER(node->position.file, km_part, file);
}

/* An entry of `tasks`, as written. */
typedef struct {
    const km_node *node;
    km_slice base; /* empty unless it extends one */
    bool is_template;
} km_definition;

/* One of the maps that a task or a tool is read from. */
typedef struct {
    const km_node *node;
    const char *base; /* the task that it comes from by `extends`; NULL if it is its own */
} km_layer;

typedef struct {
    const km_preset *preset; /* NULL until a task uses it */
    km_policy_file file;
    const km_node *secrets, *task; /* the first may be NULL */
} km_opened_preset;

typedef struct {
    const km_opened_preset *opened;
    km_position at;
    bool is_tenants; /* so it brings none of the keys in keymoat's own variables and home */
} km_preset_use;

typedef struct km_task_draft {
    km_task *task;
    const struct km_task_draft *parent; /* of a tool */
    const km_layer *layers;             /* the furthest base first */
    size_t layer_count;
    const km_node *node; /* of the last */
    const km_preset_use *unread_presets;
    size_t unread_preset_count;
    km_index tools;
    size_t tool_entries; /* under `tools`, in all its layers */
    km_rule_set *allow, *deny, *escalate;
    km_position judge_at;
    const km_rule_draft *rules; /* of all three sets, but for those that it inherits */
    size_t rule_count;
    const km_command_draft *commands; /* one for each of its command rules; none if it inherits those */
    size_t command_count;
    km_index rule_ids; /* to the key of the list that has it */
    km_index secret_names;
    km_index set_places;           /* to where each variable is in `env_set` */
    km_index secrets, passed, set; /* its variables, by where each gets its value */
} km_task_draft;

typedef struct {
    km_snapshot *snapshot;
    km_policy *policy;
    km_arena *arena;  /* the snapshot's */
    km_arena scratch; /* for what is not needed afterwards */
    const km_policy_file *file;
    const km_policy_options *options;

    km_part *parts, *last_part; /* the first is of `file` */
    km_index parts_by_path, steering;
    size_t total_bytes;
    km_opened_preset presets[KM_PRESET_COUNT];

    /* Allocated whole at the start, since others point into them. */
    km_secret_spec *secrets;
    km_task *tasks;
    km_definition *definitions;
    size_t definition_count;
    size_t file_secret_count; /* those after them come from options */

    km_index secrets_by_name, secrets_by_variable; /* the latter by name, `as` and `env:` source */
    km_index secret_nodes, definitions_by_name, drafts;
    const km_task_draft *const *all_drafts; /* templates and tools too, each after its task */
    size_t all_draft_count;
    size_t extended_bytes; /* how much tasks have taken from their bases */
    size_t inherited;      /* how many entries tools have copied from their tasks */
    bool notifies_in_plaintext;

    /* What is being read. Readers report only a cause: the place is put before it from here. */
    km_position at;
    const char *key;
    size_t index; /* in the list under `key` */
    km_definition *definition;
    km_layer layer; /* all zeroes for an option */
    const km_preset_use *preset;
    km_secret_spec *secret;
    km_task_draft *draft;
    km_rule *rule;
    km_rule_set *rule_set;
    struct km_json_draft *json;
    km_command_rule *command;
    km_signal signal;
    km_pinned_host *pinned;
    km_policy_test *test;
} km_builder;

/* The file and the options share the readers that take text. */
typedef km_status km_text_reader(km_builder *builder, km_slice text, km_error *err);
typedef km_status km_node_reader(km_builder *builder, const km_node *node, km_error *err);

/* secret.c */
KM_RESULT km_read_secret(km_builder *builder, const km_node *node, km_error *err);
/* Makes a secret with no hosts the current one. */
KM_RESULT km_begin_secret(km_builder *builder, km_slice name, km_error *err);
/* The same for the password of a proxy, which is not among `secrets`. */
km_secret_spec *km_begin_login(km_builder *builder, const char *name);
KM_RESULT km_add_secret_host(km_builder *builder, km_slice text, km_error *err);
/* Fills in what it left unsaid: its source and its variables. */
void km_end_secret(km_builder *builder);

/* secret_tokens.c */
km_text_reader km_read_token_url, km_read_client_id, km_read_client_auth, km_add_token_scope,
    km_read_refresh_token, km_add_login_pointer;
KM_RESULT km_check_token_keys(const km_secret_spec *secret, km_error *err);

/* source.c; each is for a source of the current secret */
KM_RESULT km_parse_source(km_builder *builder, km_slice text, km_source *out, km_error *err);
KM_RESULT km_add_source_pointer(km_builder *builder, km_source *source, km_slice pointer, km_error *err);
void km_add_implied_pointers(km_builder *builder, km_source *source);
void km_set_default_source(km_builder *builder);

/* json.c */
km_node_reader km_read_json_rule;

/* command_line.c */
KM_RESULT km_parse_command_line(km_builder *builder, km_slice text, km_strings *words, km_error *err);

/* include.c */
/* Reads the file's YAML. Its texts must last as long as the builder. */
KM_RESULT km_add_part(km_builder *builder, const km_policy_file *file, km_error *err);
km_text_reader km_include;
/* `path` from the policy's folder if it is written as in there, else all of it. */
km_slice km_path_from_policy(const km_builder *builder, const char *path);
/* Fails, saying where the entry `earlier` is. `what` is as in "task". */
KM_RESULT km_refuse_repeat(const char *what, const km_node *earlier, km_error *err);
/* Is it an included file with tasks of its own, other than templates? */
bool km_part_is_tenants(const km_builder *builder, const km_part *part);
/* May the current task have this secret, which exists? */
KM_RESULT km_check_secret_owner(const km_builder *builder, km_slice name, km_error *err);

/* extends.c */
/* Only notes the task, since its base and its secrets may come later. */
km_node_reader km_define_task;
KM_RESULT km_read_tasks(km_builder *builder, km_error *err);
void km_add_layer(km_builder *builder, km_task_draft *draft, km_layer layer);
/* Does any of its layers have the key, and `inner_key` under it unless that is NULL? */
bool km_draft_says(const km_task_draft *draft, const char *key, const char *inner_key);

/* task.c */
/* Makes an empty task the current one. */
void km_begin_task(km_builder *builder, km_slice name);
/* The same for one that the policy will not list. */
void km_begin_template(km_builder *builder, km_slice name);
/* The same for a task that has no name yet. */
km_task_draft *km_begin_draft(km_builder *builder, km_task *task);
/* Reads the keys that a task and a tool share, from each layer of the current one. */
KM_RESULT km_read_scope(km_builder *builder, km_error *err);
/* Checks the current task or tool as a whole; again whenever something has been added to it. */
KM_RESULT km_settle_scope(km_builder *builder, km_error *err);
/* Notes that `name` gets its value from `origin`, one of the draft's three tables, unless it has one. */
bool km_claim_free_variable(km_builder *builder, km_index *origin, const char *name);
KM_RESULT km_add_task_secret(km_builder *builder, km_slice name, km_error *err);
/* Adds it to the current task, unless that has it. */
KM_RESULT km_give_secret(km_builder *builder, const km_secret_spec *secret, km_error *err);
KM_RESULT km_add_private_range(km_builder *builder, km_slice text, km_error *err);
KM_RESULT km_add_passed_variable(km_builder *builder, km_slice name, km_error *err);

/* use.c */
/* The first only notes a preset, for km_read_presets; the second adds it at once. */
km_text_reader km_note_preset, km_use_preset;
/* For a task or a tool that has all else. */
KM_RESULT km_read_presets(km_builder *builder, km_error *err);
/* Will one of the presets that it has noted give it this secret? */
bool km_preset_brings(const km_task_draft *draft, km_slice name);
/* Adds the text of each that is used, for the hash. */
void km_presets_serialise(const km_builder *builder, km_buffer *out);

/* use_secrets.c */
KM_RESULT km_add_preset_secrets(km_builder *builder, const km_preset_use *use, km_error *err);

/* tool.c */
/* Those of the current task, which is complete. */
KM_RESULT km_read_tools(km_builder *builder, km_error *err);
/* Is it a tool for which its task's `list`, such as "allow", holds? */
bool km_tool_inherits(const km_task_draft *draft, const char *list);
/* Does the rule, which is one of `owner`'s, hold for `draft`: the owner itself, or one of its tools? */
bool km_rule_holds_for(const km_task_draft *draft, const km_task_draft *owner, const km_rule_draft *rule);

/* caps.c */
KM_RESULT km_read_caps(km_builder *builder, const km_node *node, km_error *err);
KM_RESULT km_set_cap(km_builder *builder, km_slice assignment, km_error *err);

/* monitor.c */
KM_RESULT km_read_monitor(km_builder *builder, const km_node *node, km_error *err);

/* files.c */
KM_RESULT km_read_files(km_builder *builder, const km_node *node, km_error *err);
KM_RESULT km_make_readable(km_builder *builder, km_slice text, km_error *err);
KM_RESULT km_make_writable(km_builder *builder, km_slice text, km_error *err);
km_node_reader km_read_home, km_read_seed;
/* The texts are not copied. */
void km_add_seed(km_builder *builder, const char *path, const char *text, bool replaces);
KM_RESULT km_set_home(km_builder *builder, km_slice text, km_error *err);

/* commands.c */
KM_RESULT km_read_commands(km_builder *builder, const km_node *node, km_error *err);
void km_list_what_to_look_up(km_builder *builder);

/* rule.c */
/* The name of a rule with no id, from the list item being read: "base.tools.build.allow[0]". */
const char *km_rule_place(km_builder *builder);
/* `list` is the key that the rule is under. */
KM_RESULT km_claim_rule_id(km_builder *builder, km_slice id, const char *list, const char **out,
                           km_error *err);
/* The reader of `rate`, `git`, `registry` or `json` calls this first. */
KM_RESULT km_rule_add_condition(km_builder *builder, km_condition kind, km_error *err);
km_node_reader km_read_allow_rule, km_read_deny_rule, km_read_escalate_rule;
KM_RESULT km_add_option_rule(km_builder *builder, const char *option, km_slice host, bool is_exact,
                             km_error *err);

/* rate.c */
km_text_reader km_read_rate;
/* Gives the `rate` of the current rule, which is complete, its key. */
void km_name_rate(km_builder *builder);

/* git.c */
km_node_reader km_read_git_rule;

/* registry.c */
km_node_reader km_read_registry;
/* Makes a rule for one of the hosts under `files` the current one. It has the name of the index's. */
KM_RESULT km_begin_file_host_rule(km_builder *builder, const km_rule *of_index, size_t index, km_error *err);

/* overlap.c */
/* Fails if a `tcp` or `tls` rule of the current task would take traffic from another rule or a secret. */
KM_RESULT km_refuse_overlaps(km_builder *builder, km_error *err);

/* audit.c */
km_node_reader km_read_audit;

/* judge.c */
km_node_reader km_read_judge;
km_text_reader km_read_task_judge;
KM_RESULT km_parse_judge_flag(const km_builder *builder, km_slice text, bool *out, km_error *err);
/* Sets the current task's `uses_judge`, and fails if traffic would slip past the judge, or keys reach it. */
KM_RESULT km_settle_judge(km_builder *builder, km_error *err);

/* operators.c */
km_text_reader km_add_user, km_add_admin, km_add_revoked;
km_node_reader km_read_notify;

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

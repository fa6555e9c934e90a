/* The command line: every option in one table, and the help that is made from it. */
#pragma once

#include <stdio.h>

#include "base/status.h"
#include "rules/policy.h"

/* Exit statuses of every command but `run`. */
enum { KM_EXIT_YES = 0, KM_EXIT_NO = 1, KM_EXIT_USAGE = 2 };

/* Groups of options that a command may take. */
enum {
    KM_TAKES_POLICY_FILE = 1 << 0,
    KM_TAKES_TASK = 1 << 1,
    KM_TAKES_ADDITIONS = 1 << 2, /* to the task */
    KM_TAKES_POLICY = KM_TAKES_POLICY_FILE | KM_TAKES_TASK | KM_TAKES_ADDITIONS,
    KM_TAKES_AUDIT = 1 << 3,
    KM_TAKES_SOCKET = 1 << 4,
    KM_TAKES_LAUNCH = 1 << 5,
    KM_TAKES_SERVER = 1 << 6,
    KM_TAKES_JSON = 1 << 7,
    KM_TAKES_TRUST = 1 << 8, /* what a log must show to be verified */
    KM_TAKES_TARGET = 1 << 9,
    KM_TAKES_CA_FILE = 1 << 10,
    KM_TAKES_TIMEOUT = 1 << 11,
    KM_TAKES_OPERATOR = KM_TAKES_SOCKET | KM_TAKES_TIMEOUT,
    KM_TAKES_TOKEN = 1 << 12,
    KM_TAKES_FOR_RUN = 1 << 13,
    KM_TAKES_STRICT = 1 << 15,
    KM_TAKES_OUTPUT = 1 << 14,
    KM_TAKES_LLM = 1 << 16,
    KM_TAKES_FILTERS = 1 << 17, /* which logs, and which of their records */
    KM_TAKES_LEARNING = 1 << 24,
    KM_TAKES_VIEW = 1 << 18,
};

typedef struct {
    const char *policy_path;
    km_policy_options policy; /* its `task` is NULL unless --task was given */
    const char *audit_path, *result_path;
    const char *socket_path, *timeout;
    const char *listen, *metrics, *workers, *drain;
    const char *trace;
    km_strings labels, publish, keys;
    bool is_quiet, wants_json, is_for_run, allows_open, allows_partial, is_strict, wants_help;
    km_strings words; /* the whole command line */
    const char *pid, *netns_path, *tap;
    const char *ttl, *proxy;
    const char *ca_file, *ca_path;
    bool stays_in_foreground;
    const char *llm_url, *llm_model, *llm_key_variable;
    const char *output_path;
    bool is_forced;
    struct {
        const char *run, *task, *tool, *trace, *host, *decision, *secret, *since;
    } filter;
    const char *format;
    bool follows, wants_summary, wants_all;
    km_strings operands;
    bool has_separator; /* "--" came before the first operand */
} km_arguments;

typedef struct {
    const char *name; /* one word, or two as in "log verify" */
    const char *operands;
    const char *summary;
    const char *details; /* the rest of its help, in whole lines */
    unsigned takes;
    bool wraps_command; /* its options end at the first operand */
    int usage_status;
    int (*run)(const km_arguments *arguments);
} km_command;

KM_RESULT km_arguments_parse(const km_command *command, int argc, char **argv, km_arguments *out,
                             km_error *err);
void km_arguments_drop(km_arguments *arguments);
/* --task, or the default. */
const char *km_arguments_task(const km_arguments *arguments);
/* --trace, or $TRACEPARENT, or NULL. */
const char *km_arguments_trace(const km_arguments *arguments);
KM_RESULT km_arguments_check_labels(const km_arguments *arguments, km_error *err);
void km_command_help(const km_command *command, FILE *out);

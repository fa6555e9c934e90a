/* Whether a program may be executed. The launcher looks at the files; the rules see only what it found. */
#pragma once

#include "rules/decide.h"

/* A file that an exec would run. The lists quote the plan's `commands`, word for word. */
typedef struct {
    char *path;         /* free of symlinks; NULL if there is no such file in this exec */
    km_strings names;   /* those that mean this file. One that the sandbox can write has none */
    km_strings called;  /* those of `names` by which it is also called, which a rule with `args` needs */
    km_strings folders; /* those that hold it */
    bool is_writable;
} km_program;

/* An `under` of some rule's `args`, and the arguments that are paths in it. */
typedef struct {
    char *folder;
    size_t *indexes; /* into `argv`, ascending */
    size_t count;
} km_arguments_under;

typedef struct {
    km_strings argv;    /* as `program` gets them */
    km_program program; /* what the kernel loads: for a script, its interpreter */
    km_program script;  /* what `argv[script_at]` names */
    size_t script_at;
    bool is_script_executed; /* it is what the exec named */
    bool is_script_fixed;    /* the sandbox can't change it or the way to it, and it asks for `program` */
    km_arguments_under *under;
    size_t under_count;
    char *refusal; /* NULL, or why no rule can allow this exec */
} km_exec_facts;

/* A task without `commands` allows all. Otherwise a fixed script that matches a rule brings its interpreter
 * along. In any other case `program` must match, and so must a script that is executed. A matching rule with
 * `escalate` wins over all others, and `otherwise: escalate` covers what no rule allows. */
void km_decide_command(const km_task *task, const km_exec_facts *facts, km_verdict *out);
void km_exec_facts_drop(km_exec_facts *facts);

/* Entries of `commands` that allow more than they seem to, or nothing that another doesn't. */
#include "rules/warn/warn.h"

typedef enum { ORDINARY, INTERPRETER, WRAPPER, FINDER } program_kind;

static const struct {
    const char *what, *names;
} kinds[] = {
    [INTERPRETER] =
        {"runs whatever code it is given",
         "sh ash bash csh dash fish ksh mksh tcsh zsh pwsh busybox toybox python pypy ipython node "
         "nodejs deno bun npx perl ruby irb php lua luajit tclsh expect Rscript julia java jshell "
         "awk gawk mawk"},
    [WRAPPER] =
        {"starts the program that its arguments name",
         "env xargs parallel nice ionice nohup setsid stdbuf timeout time watch flock taskset sudo doas"},
    [FINDER] = {"starts the program that -exec names", "find"},
};

/* "/usr/bin/python3.12" is python. */
static program_kind kind_of(const char *run) {
    const char *slash = strrchr(run, '/');
    km_slice name = km_slice_of(slash != NULL ? slash + 1 : run);
    while (name.len > 0 && km_slice_has(KM_SLICE("0123456789."), name.ptr[name.len - 1]))
        name.len--;
    for (program_kind kind = INTERPRETER; kind <= FINDER; kind++)
        if (km_slice_has_word(km_slice_of(kinds[kind].names), name))
            return kind;
    return ORDINARY;
}

static bool takes_anything(const km_argument_rule *argument) {
    return argument->kind == KM_ARGUMENT_REGEX &&
           km_regex_match(argument->regex, KM_SLICE("f(x); g y")) != KM_REGEX_DIFFERS;
}

/* The first argument that is no option is the script, module or program; what follows is that one's. With no
 * arguments at all, an interpreter reads its code from standard input. */
static bool is_pinned(const km_command_rule *rule, program_kind kind) {
    for (size_t i = 0; i < rule->argument_count; i++) {
        const km_argument_rule *argument = &rule->arguments[i];
        if (takes_anything(argument))
            return false;
        if (kind != FINDER && argument->text[0] != '-')
            return true;
    }
    return !rule->allows_more && (kind != INTERPRETER || rule->argument_count > 0);
}

static km_slice signature_of(km_arena *arena, const km_command_rule *rule, bool escalates,
                             bool has_arguments) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_format(&text, "%d%d%d%s", escalates, rule->is_folder, !has_arguments || rule->allows_more,
                     rule->run);
    for (size_t i = 0; has_arguments && i < rule->argument_count; i++)
        km_buffer_format(&text, "%c%d%s", '\0', rule->arguments[i].kind, rule->arguments[i].text);
    return (km_slice){km_arena_text(arena, km_buffer_slice(&text)), km_buffer_len(&text)};
}

/* `firsts` has the first rule of each signature. */
static bool warn_of_shadow(km_review *review, const km_index *firsts, const km_command_rule *rule,
                           km_position at) {
    const km_command_rule *same =
        km_index_get(firsts, signature_of(review->arena, rule, rule->escalates, true));
    const km_command_rule *held = km_index_get(firsts, signature_of(review->arena, rule, true, false));
    const km_command_rule *open = km_index_get(firsts, signature_of(review->arena, rule, false, false));
    if (same != rule)
        km_warn(review, at, "%s repeats %s", rule->name, same->name);
    else if (!rule->escalates && held != NULL)
        km_warn(review, at, "%s has no effect: %s escalates %s with any arguments", rule->name, held->name,
                rule->run);
    else if (!rule->escalates && open != NULL && open != rule)
        km_warn(review, at, "%s has no effect: %s already allows %s with any arguments", rule->name,
                open->name, rule->run);
    else
        return false;
    return true;
}

void km_warn_of_commands(km_review *review, const km_task_draft *draft) {
    const km_command_rule *rules = draft->task->command_rules;
    km_index firsts = {0};
    for (size_t i = draft->command_count; i-- > 0;)
        km_index_put(&firsts, review->arena, signature_of(review->arena, &rules[i], rules[i].escalates, true),
                     &rules[i]);
    for (size_t i = 0; i < draft->command_count; i++) {
        const km_command_rule *rule = &rules[i];
        km_position at = draft->commands[i].at;
        if (!draft->commands[i].is_own || warn_of_shadow(review, &firsts, rule, at))
            continue;
        program_kind kind = rule->is_folder || rule->escalates ? ORDINARY : kind_of(rule->run);
        if (kind != ORDINARY && !is_pinned(rule, kind))
            km_warn(review, at, "%s allows %s, which %s; pin what it runs with 'args'", rule->name, rule->run,
                    kinds[kind].what);
    }
}

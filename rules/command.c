#include "rules/command.h"

#include "base/memory.h"
#include "rules/command_rule.h"
#include "rules/verdict.h"

enum { MAX_QUOTED_PATH = 160 }; /* which leaves room for the advice after it */

/* How near a rule comes to allowing a file, in rising order. */
typedef enum { OTHER_FILE, OTHER_NAME, TOO_FEW, DIFFERS, GAVE_UP, TOO_MANY, MATCHES } nearness;

typedef struct {
    nearness level;
    const km_command_rule *rule;
    size_t matched; /* how many arguments did */
} fit;

static bool is_under(const km_exec_facts *facts, const char *folder, size_t index) {
    for (size_t i = 0; i < facts->under_count; i++)
        for (size_t j = 0; strcmp(facts->under[i].folder, folder) == 0 && j < facts->under[i].count; j++)
            if (facts->under[i].indexes[j] == index)
                return true;
    return false;
}

static nearness compare_argument(const km_argument_rule *wanted, const km_exec_facts *facts, size_t index) {
    if (index >= facts->argv.count)
        return TOO_FEW;
    const char *given = facts->argv.items[index];
    if (wanted->kind == KM_ARGUMENT_LITERAL)
        return strcmp(given, wanted->text) == 0 ? MATCHES : DIFFERS;
    /* "--output=/etc/x" reads as a path in the working directory, but no program takes it for one. */
    if (wanted->kind == KM_ARGUMENT_UNDER)
        return given[0] != '-' && is_under(facts, wanted->text, index) ? MATCHES : DIFFERS;
    km_regex_result result = km_regex_match(wanted->regex, km_slice_of(given));
    return result == KM_REGEX_MATCHES ? MATCHES : result == KM_REGEX_DIFFERS ? DIFFERS : GAVE_UP;
}

/* The file's arguments start at `first`. */
static fit compare(const km_command_rule *rule, const km_program *file, const km_exec_facts *facts,
                   size_t first) {
    bool is_that_file = rule->is_folder ? km_strings_has(&file->folders, rule->run)
                                        : !file->is_writable && km_strings_has(&file->names, rule->run);
    if (!is_that_file)
        return (fit){OTHER_FILE, NULL, 0};
    if (!rule->is_folder && km_command_rule_reads_arguments(rule) &&
        !km_strings_has(&file->called, rule->run))
        return (fit){OTHER_NAME, rule, 0};
    for (size_t i = 0; i < rule->argument_count; i++) {
        nearness level = compare_argument(&rule->arguments[i], facts, first + i);
        if (level != MATCHES)
            return (fit){level, rule, i};
    }
    bool has_more = facts->argv.count > first + rule->argument_count;
    return (fit){has_more && !rule->allows_more ? TOO_MANY : MATCHES, rule, rule->argument_count};
}

/* The first rule that matches, or else the one that comes nearest. */
static fit best_fit(const km_task *task, const km_program *file, const km_exec_facts *facts, size_t first) {
    fit best = {OTHER_FILE, NULL, 0};
    for (size_t i = 0; i < task->command_rule_count && best.level != MATCHES; i++) {
        fit next = compare(&task->command_rules[i], file, facts, first);
        if (next.level == MATCHES || next.matched > best.matched ||
            (next.matched == best.matched && next.level > best.level))
            best = next;
    }
    return best;
}

static char *describe_wanted(const km_argument_rule *wanted) {
    static const char *const verbs[] = {
        [KM_ARGUMENT_LITERAL] = "be", [KM_ARGUMENT_REGEX] = "match", [KM_ARGUMENT_UNDER] = "be a path under"};
    return km_format("%s '%.80s'", verbs[wanted->kind], wanted->text);
}

/* No argument is quoted: it may hold a key. */
static char *advise_on_rule(fit best) {
    const km_command_rule *rule = best.rule;
    size_t number = best.matched + 1;
    if (best.level == OTHER_NAME)
        return km_format("rule %s has 'args', so the program must be called by its own name, %.80s",
                         rule->name, rule->run);
    if (best.level == TOO_MANY)
        return km_format("its arguments don't match rule %s, which takes only %zu; a final \"...\" in 'args' "
                         "allows more",
                         rule->name, best.matched);
    if (best.level == GAVE_UP)
        return km_format("the regex of rule %s passed its limit of work on argument %zu; simplify it",
                         rule->name, number);
    KM_AUTO(km_free_drop) char *wanted = describe_wanted(&rule->arguments[best.matched]);
    return km_format("its arguments don't match rule %s: argument %zu %s %s", rule->name, number,
                     best.level == TOO_FEW ? "is missing, and must" : "must", wanted);
}

/* Whole or not at all: a part of a key would slip past the log's mask. */
static const char *quote(const char *path) {
    return strlen(path) <= MAX_QUOTED_PATH ? path : "(a long path)";
}

static char *advise(const km_program *file, fit best) {
    if (best.rule != NULL)
        return advise_on_rule(best);
    if (!file->is_writable)
        return km_format("add %s to 'commands'", quote(file->path));
    const char *slash = strrchr(file->path, '/');
    KM_AUTO(km_free_drop)
    char *folder =
        km_format("%.*s", slash != NULL && slash > file->path ? (int)(slash - file->path) : 1, file->path);
    return km_format("the sandbox can write it, so it matches only {run: {under: DIR}} in 'commands', such "
                     "as {run: {under: %s}}",
                     quote(folder));
}

static void refuse(const km_task *task, const km_program *file, fit best, km_verdict *out) {
    KM_AUTO(km_free_drop) char *advice = advise(file, best);
    km_verdict_deny(out, KM_E_COMMAND_NOT_ALLOWED, "%s is not allowed for %s; %s", quote(file->path),
                    task->title, advice);
}

static void refuse_interpreter(const km_task *task, const km_exec_facts *facts, fit best, km_verdict *out) {
    KM_AUTO(km_free_drop) char *advice = advise(&facts->program, best);
    km_verdict_deny(out, KM_E_COMMAND_NOT_ALLOWED,
                    "%s is a script, and its interpreter %s must be allowed for %s too; %s",
                    quote(facts->script.path), quote(facts->program.path), task->title, advice);
}

static void allow(const km_task *task, const km_program *file, fit best, km_verdict *out) {
    km_verdict_allow(out, best.rule->name,
                     (const char *[]){file->path, " is allowed for ", task->title, NULL});
}

/* A rule that holds a program back also covers it under another name, and arguments too long to tell. */
static bool escalates(const km_task *task, const km_program *file, const km_exec_facts *facts, size_t first,
                      km_verdict *out) {
    for (size_t i = 0; file->path != NULL && i < task->command_rule_count; i++) {
        const km_command_rule *rule = &task->command_rules[i];
        nearness level = rule->escalates ? compare(rule, file, facts, first).level : OTHER_FILE;
        if (level == MATCHES || level == OTHER_NAME || level == GAVE_UP) {
            km_verdict_escalate(out, rule->name,
                                (const char *[]){file->path, " needs approval for ", task->title, NULL});
            return true;
        }
    }
    return false;
}

static const km_program *named_file(const km_exec_facts *facts) {
    return facts->is_script_executed && facts->script.path != NULL ? &facts->script : &facts->program;
}

static void escalate_otherwise(const km_task *task, const km_exec_facts *facts, km_verdict *out) {
    const km_program *file = named_file(facts);
    km_verdict_escalate(
        out, NULL,
        (const char *[]){file->path, " needs approval for ", task->title, ", as no rule allows it",
                         file->is_writable ? "; the sandbox can write this file" : NULL, NULL});
}

static void decide_by_rules(const km_task *task, const km_exec_facts *facts, km_verdict *out) {
    bool has_script = facts->script.path != NULL;
    fit script = has_script ? best_fit(task, &facts->script, facts, facts->script_at + 1) : (fit){0};
    if (script.level == MATCHES && facts->is_script_fixed) {
        if (!escalates(task, &facts->script, facts, facts->script_at + 1, out))
            allow(task, &facts->script, script, out);
        return;
    }
    fit program = best_fit(task, &facts->program, facts, 1);
    if (has_script && facts->is_script_executed) {
        if (script.level != MATCHES)
            refuse(task, &facts->script, script, out);
        else if (program.level != MATCHES)
            refuse_interpreter(task, facts, program, out);
        else
            allow(task, &facts->script, script, out);
    } else if (program.level == MATCHES) {
        allow(task, &facts->program, program, out);
    } else if (script.level == MATCHES) {
        refuse_interpreter(task, facts, program, out);
    } else {
        refuse(task, &facts->program, program, out);
    }
    if (out->decision == KM_DENY && task->is_learning)
        km_verdict_learn(out, named_file(facts)->path, task);
    if (out->decision == KM_DENY && task->escalates_otherwise)
        escalate_otherwise(task, facts, out);
    else if (out->decision == KM_ALLOW && !escalates(task, &facts->script, facts, facts->script_at + 1, out))
        escalates(task, &facts->program, facts, 1, out);
}

void km_decide_command(const km_task *task, const km_exec_facts *facts, km_verdict *out) {
    if (!task->commands.is_gated)
        km_verdict_allow(out, NULL,
                         (const char *[]){task->title, " has no 'commands', so any may run", NULL});
    else if (facts->refusal != NULL)
        km_verdict_deny(out, KM_E_COMMAND_NOT_ALLOWED, "%s", facts->refusal);
    else if (facts->program.path == NULL)
        km_verdict_deny(out, KM_E_COMMAND_NOT_ALLOWED, "keymoat can't tell which program this would run");
    else
        decide_by_rules(task, facts, out);
}

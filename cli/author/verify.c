#include "cli/author/verify.h"

#include "base/memory.h"
#include "cli/policy_source.h"
#include "cli/policy_test.h"
#include "rules/conditions.h"
#include "rules/sample.h"

typedef struct {
    const km_compile_base *base;
    const km_proposal *proposal;
    const km_policy *policy;
    km_strings exercised; /* the names of rules */
    km_faults *faults;
} trial;

void km_faults_drop(km_faults *faults) {
    km_strings_drop(&faults->for_user);
    km_strings_drop(&faults->for_model);
}

static void add_open_fault(km_faults *faults, char *fault) {
    km_strings_add(&faults->for_model, km_slice_of(fault));
    km_strings_adopt(&faults->for_user, fault);
}

static void note_name(trial *run, const char *rule) {
    if (!km_strings_has(&run->exercised, rule))
        km_strings_add(&run->exercised, km_slice_of(rule));
}

static bool note_rule(const km_rule *rule, void *run) {
    note_name(run, rule->name);
    return true;
}

/* A verdict names only the first rule that matches, but the conditions of later ones apply too. */
static void note_exercised(trial *run, const km_policy_test *test, const km_verdict *verdict) {
    if (strcmp(test->task->name, km_arguments_task(run->base->arguments)) != 0)
        return;
    note_name(run, verdict->rule);
    if (verdict->conditions == 0)
        return;
    km_request_facts request = km_sample_facts(&test->request);
    km_conditions_visit(test->task, &request, verdict->conditions, note_rule, run);
}

/* A query may hold a key, and the path of the `notify` URL is one. */
static void add_discreetly(const km_policy *policy, km_slice words, km_buffer *out) {
    km_slice hook = km_slice_of(policy->notify != NULL ? policy->notify->target : "/");
    hook = km_slice_cut(&hook, '?');
    for (km_slice word; (word = km_slice_word(&words)).len > 0;) {
        word = km_slice_cut(&word, '?');
        bool is_withheld = (hook.len > 1 && km_slice_contains(word, hook)) ||
                           (km_slice_contains(word, KM_SLICE("://")) && km_slice_has(word, '@'));
        km_buffer_add_byte(out, ' ');
        km_buffer_add(out, is_withheld ? KM_SLICE("(withheld)") : word);
    }
}

/* The reason for a command's verdict tells of this machine's files, so the model gets none. */
static char *tell_model(const km_policy *policy, const km_policy_test *test, const km_scenario *scenario,
                        const km_verdict *verdict) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    if (scenario != NULL) {
        km_buffer_format(&line, "the scenario {%s, %s} of sentence %zu", scenario->question,
                         scenario->outcome, scenario->cites.items[0]->number);
    } else {
        km_buffer_add_text(&line, "the user's test");
        add_discreetly(policy, km_slice_of(test->text), &line);
        km_buffer_format(&line, ", which expects %s,", km_decision_name(test->expected));
    }
    km_buffer_format(&line, " got %s (%s)", km_decision_name(verdict->decision),
                     verdict->rule[0] != '\0' ? verdict->rule : km_code_name(verdict->code));
    if (verdict->decision == test->expected)
        km_buffer_add_text(&line, ", but another number of parts was removed");
    else if (test->command.count == 0)
        km_buffer_format(&line, ": %s", verdict->reason);
    return km_slice_dup(km_buffer_slice(&line));
}

/* `scenario` is NULL for a test of the user's. */
static void run_test(trial *run, const km_policy_test *test, const km_scenario *scenario) {
    km_verdict verdict;
    KM_AUTO(km_buffer_drop) km_buffer how = {0};
    bool passes = km_test_passes(run->policy, test, &verdict, &how);
    note_exercised(run, test, &verdict);
    if (passes)
        return;
    km_strings_adopt(&run->faults->for_model, tell_model(run->policy, test, scenario, &verdict));
    km_strings_adopt(&run->faults->for_user,
                     scenario != NULL
                         ? km_format("the model's scenario for line %u, %s: %s",
                                     scenario->cites.items[0]->line, test->text, km_buffer_text(&how))
                         : km_format("your test %s: %s", test->text, km_buffer_text(&how)));
}

/* The scenarios are the main file's last tests. Those of included files follow. */
static void run_tests(trial *run) {
    const km_policy *policy = run->policy;
    size_t end = 0;
    while (end < policy->test_count && strcmp(policy->tests[end].path, policy->path) == 0)
        end++;
    size_t first = end - run->proposal->scenario_count;
    for (size_t i = 0; i < policy->test_count; i++)
        run_test(run, &policy->tests[i], i >= first && i < end ? &run->proposal->scenarios[i - first] : NULL);
}

static void find_idle_rules(trial *run) {
    for (size_t i = 0; i < run->proposal->rule_count; i++) {
        const km_proposed_rule *rule = &run->proposal->rules[i];
        km_compiled_id id = km_compiled_rule_id(run->base, i);
        if (!km_strings_has(&run->exercised, id.text))
            add_open_fault(
                run->faults,
                km_format("the rule %s, %s {%s}, decides no scenario: there is none for it, or another "
                          "rule, maybe one that the policy had already, comes first",
                          id.text, rule->list, rule->members));
    }
}

void km_compiled_verify(const km_compile_base *base, const km_proposal *proposal, km_slice text,
                        km_faults *faults) {
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_error err;
    if (km_failed(km_policy_parse_text(base->arguments, text, &policy, &err))) {
        add_open_fault(faults, km_format("the policy is not valid: %s", km_without_place(err.reason)));
        return;
    }
    trial run = {.base = base, .proposal = proposal, .policy = policy, .faults = faults};
    run_tests(&run);
    find_idle_rules(&run);
    km_strings_drop(&run.exercised);
}

/* `keymoat compile`: has a model turn English into rules, and writes them only if they pass. */
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/author/compile_loop.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/policy_source.h"
#include "rules/amount.h"

typedef struct {
    km_llm llm;
    km_intent intent;
    km_compile_base base;
    const km_policy *policy; /* the one that `run` would read, for its `upstream` */
    km_proposal proposal;
    km_buffer text;
    km_faults faults;
} compilation;

static void compilation_drop(compilation *work) {
    km_llm_drop(&work->llm);
    km_intent_drop(&work->intent);
    km_compile_base_drop(&work->base);
    km_policy_drop(&work->policy);
    km_proposal_drop(&work->proposal);
    km_buffer_drop(&work->text);
    km_faults_drop(&work->faults);
}

static KM_RESULT read_options(const km_arguments *arguments, km_llm *llm, km_error *err) {
    if (arguments->operands.count != 1 || arguments->llm_url == NULL || arguments->llm_model == NULL)
        return km_fail(
            err, KM_E_USAGE,
            "compile needs one intent file, --llm URL and --model NAME; see 'keymoat compile --help'");
    llm->model = arguments->llm_model;
    KM_TRY(km_amount_parse(KM_AMOUNT_TIME, "--timeout",
                           km_slice_of(arguments->timeout != NULL ? arguments->timeout : "10m"),
                           &llm->timeout_ms, err));
    if (llm->timeout_ms == 0)
        return km_fail(err, KM_E_USAGE, "--timeout can't be zero");
    KM_TRY(km_llm_endpoint_parse(arguments->llm_url, arguments->llm_key_variable, &llm->endpoint, err));
    return km_llm_endpoint_load_key(&llm->endpoint, err);
}

static KM_RESULT read_intent(const char *path, const km_llm_endpoint *endpoint, km_intent *out,
                             km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer saved = {0};
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    KM_TRY(km_file_read(path, "the intent", KM_INTENT_MAX_BYTES, &saved, err));
    if (km_failed(km_intent_parse(km_buffer_slice(&saved), out, err)))
        return km_fail(err, KM_E_USAGE, "the intent %s is no use: %s", path, err->reason);
    for (size_t i = 0; i < out->count; i++) {
        km_slice text = km_slice_of(out->sentences[i].text);
        if (km_mask_apply(endpoint->mask, text, &scratch).ptr != text.ptr)
            return km_fail(err, KM_E_USAGE, "the sentence on line %u of %s holds the key in %s; take it out",
                           out->sentences[i].line, path, endpoint->key_variable);
    }
    return KM_OK;
}

/* Finds what no model could repair, such as a task that is another file's, before one is paid for. */
static KM_RESULT rehearse(const compilation *work, km_error *err) {
    const km_arguments *arguments = work->base.arguments;
    km_scenario scenario = {.question = "request: GET https://example.com/", .outcome = "expect: deny"};
    km_proposal empty = {.intent = &(km_intent){.count = 0}, .scenarios = &scenario, .scenario_count = 1};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    KM_TRY(km_compiled_write(&work->base, &empty, &text, err));
    if (km_failed(km_policy_parse_text(arguments, km_buffer_slice(&text), &policy, err)))
        return km_fail(err, KM_E_USAGE, "cannot add to task %s: %s", km_arguments_task(arguments),
                       km_without_place(err->reason));
    return KM_OK;
}

static KM_RESULT prepare(const km_arguments *arguments, compilation *work, km_error *err) {
    KM_TRY(read_options(arguments, &work->llm, err));
    KM_TRY(km_output_check(arguments, err));
    KM_TRY(read_intent(arguments->operands.items[0], &work->llm.endpoint, &work->intent, err));
    work->proposal.intent = &work->intent;
    KM_TRY(km_compile_base_read(arguments, &work->base, err));
    KM_TRY(arguments->policy_path != NULL
               ? km_policy_parse_text(arguments, km_buffer_slice(&work->base.text), &work->policy, err)
               : km_policy_load(arguments, &work->policy, err));
    KM_TRY(rehearse(work, err));
    return km_llm_open(&work->llm, work->policy, err);
}

static void say_all(const km_strings *lines) {
    for (size_t i = 0; i < lines->count; i++)
        km_say("%s", lines->items[i]);
}

/* Those of `check`, which tell the reader where to look first. */
static KM_RESULT say_warnings(km_arguments arguments, km_slice text, km_error *err) {
    KM_AUTO(km_strings_drop) km_strings warnings = {0};
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    arguments.policy.warnings = &warnings;
    KM_TRY(km_policy_parse_text(&arguments, text, &policy, err));
    for (size_t i = 0; i < warnings.count; i++)
        km_say("%s", km_without_place(warnings.items[i]));
    return KM_OK;
}

static KM_RESULT deliver(const km_arguments *arguments, const compilation *work, km_error *err) {
    KM_TRY(say_warnings(*arguments, km_buffer_slice(&work->text), err));
    /* The user's policy may hold a proxy's password or a `notify` URL. */
    km_output_mode mode = arguments->policy_path != NULL ? KM_OUTPUT_PRIVATE : KM_OUTPUT_PUBLIC;
    KM_TRY(km_output_write(arguments, km_buffer_slice(&work->text), mode, err));
    KM_AUTO(km_strings_drop) km_strings unused = {0};
    km_compiled_list_unused(&work->proposal, &unused);
    say_all(&unused);
    size_t count = work->proposal.rule_count;
    km_say("a model wrote %zu rule%s, and all tests pass; read the policy before you use it", count,
           count == 1 ? "" : "s");
    return KM_OK;
}

static int compile(const km_arguments *arguments) {
    KM_AUTO(compilation_drop) compilation work = {0};
    km_error err;
    if (km_failed(prepare(arguments, &work, &err)) ||
        km_failed(km_compile_loop(&work.llm, &work.base, &work.proposal, &work.text, &work.faults, &err)) ||
        (work.faults.for_user.count == 0 && km_failed(deliver(arguments, &work, &err)))) {
        km_policy_complain(&err);
        return KM_EXIT_USAGE;
    }
    if (work.faults.for_user.count == 0)
        return KM_EXIT_YES;
    say_all(&work.faults.for_user);
    km_say("nothing was written");
    return KM_EXIT_NO;
}

const km_command km_command_compile = {
    .name = "compile",
    .operands = "INTENT",
    .summary = "Have a model turn English into a tested policy",
    .details = "The model writes scenarios and rules, and repairs the rules up to three times. It can't add "
               "a secret\n"
               "or a private range. Read the result before you use it.\n"
               "api.anthropic.com is sent $ANTHROPIC_API_KEY, api.openai.com $OPENAI_API_KEY, and any other "
               "host no\n"
               "key unless --llm-key names one.\n"
               "Exit status: 0 written, 1 no answer passed, 2 the input is wrong or the endpoint failed.\n",
    .takes = KM_TAKES_LLM | KM_TAKES_OUTPUT,
    .usage_status = KM_EXIT_USAGE,
    .run = compile,
};

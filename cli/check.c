/* `keymoat check`: validates the policy and runs its tests. */
#include <openssl/x509_vfy.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "ca/roots.h"
#include "cli/commands.h"
#include "cli/policy_source.h"
#include "cli/policy_test.h"

/* Prints the line with nothing in it that could steer a terminal. */
static void print_line(FILE *out, km_slice line) {
    KM_AUTO(km_buffer_drop) km_buffer printable = {0};
    km_text_add_printable(&printable, line);
    fprintf(out, "%s\n", km_buffer_text(&printable));
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static KM_RESULT check_roots(const char *key, const char *path, km_error *err) {
    if (path == NULL)
        return KM_OK;
    KM_AUTO(km_buffer_drop) km_buffer pem = {0};
    KM_TRY(km_file_read(path, key, KM_MIB(16), &pem, err));
    KM_AUTO(km_free_drop) char *what = km_format("%s %s", key, path);
    X509_STORE *store = km_roots_new();
    km_status status = km_roots_add(store, km_buffer_slice(&pem), what, err);
    X509_STORE_free(store);
    return status;
}

static KM_RESULT validate(const km_arguments *arguments, const km_policy **policy, km_error *err) {
    const km_task *task = NULL;
    KM_TRY(km_policy_load(arguments, policy, err));
    if (arguments->policy.tool != NULL || km_policy_options_add(&arguments->policy))
        KM_TRY(km_policy_scope(*policy, arguments->policy.task, arguments->policy.tool, &task, err));
    else if (arguments->policy.task != NULL)
        KM_TRY(km_policy_task(*policy, arguments->policy.task, &task, err));
    KM_TRY(check_roots("upstream.ca", (*policy)->upstream.ca_path, err));
    return check_roots("judge.ca", (*policy)->judge.ca_path, err);
}

static bool passes(const km_policy *policy, const km_policy_test *test) {
    km_verdict verdict;
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_buffer_format(&line, "%s:%u:%u: %s: ", test->path, test->line, test->column, test->text);
    if (km_test_passes(policy, test, &verdict, &line))
        return true;
    print_line(stdout, km_buffer_slice(&line));
    return false;
}

static void print_summary(const km_policy *policy, size_t failed, size_t warned) {
    if (policy->path == NULL) {
        puts("There is no policy file, so only what options allow is allowed.");
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_buffer_format(&line, "%s is valid: %zu task%s, %zu secret%s; ", policy->path, policy->task_count,
                     plural(policy->task_count), policy->secret_count, plural(policy->secret_count));
    if (policy->test_count == 0)
        km_buffer_add_text(&line, "no tests");
    else if (failed == 0)
        km_buffer_format(&line, "%zu test%s passed", policy->test_count, plural(policy->test_count));
    else
        km_buffer_format(&line, "%zu of %zu test%s failed", failed, policy->test_count,
                         plural(policy->test_count));
    if (warned > 0)
        km_buffer_format(&line, "; --strict refuses its %zu warning%s", warned, plural(warned));
    print_line(stdout, km_buffer_slice(&line));
}

static int check(const km_arguments *arguments) {
    if (arguments->operands.count > 0) {
        km_say("check takes no operands; name the policy with --policy FILE");
        return KM_EXIT_USAGE;
    }
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    km_error err;
    KM_AUTO(km_strings_drop) km_strings warnings = {0};
    km_arguments with_warnings = *arguments;
    with_warnings.policy.warnings = &warnings;
    if (km_failed(validate(&with_warnings, &policy, &err))) {
        km_policy_complain(&err);
        return KM_EXIT_USAGE;
    }
    for (size_t i = 0; i < warnings.count; i++)
        print_line(stderr, km_slice_of(warnings.items[i]));
    size_t failed = 0;
    for (size_t i = 0; i < policy->test_count; i++)
        failed += !passes(policy, &policy->tests[i]);
    size_t held_against = arguments->is_strict ? warnings.count : 0;
    print_summary(policy, failed, held_against);
    return failed + held_against == 0 ? KM_EXIT_YES : KM_EXIT_NO;
}

const km_command km_command_check = {
    .name = "check",
    .operands = "",
    .summary = "Validate the policy, warn of likely mistakes and run its tests",
    .details = "It reads no keys, uses no network and runs nothing but npm or pip, for their presets.\n"
               "A test's command is looked up from here.\n"
               "Exit status: 0 all is well, 1 a test failed or, with --strict, there was a warning,\n"
               "2 the policy or the command line is wrong.\n",
    .takes = KM_TAKES_POLICY | KM_TAKES_STRICT,
    .usage_status = KM_EXIT_USAGE,
    .run = check,
};

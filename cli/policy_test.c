#include "cli/policy_test.h"

#include <inttypes.h>

#include "cli/sample_command.h"
#include "rules/sample.h"

bool km_test_passes(const km_policy *policy, const km_policy_test *test, km_verdict *out, km_buffer *how) {
    uint64_t removed = 0;
    if (test->command.count > 0)
        km_decide_sample_command(test->task, &test->command, out);
    else
        km_decide_test(policy, test, &removed, out);
    if (out->decision != test->expected)
        km_buffer_format(how, "expected %s, got %s (%s): %s", km_decision_name(test->expected),
                         km_decision_name(out->decision),
                         out->rule[0] != '\0' ? out->rule : km_code_name(out->code), out->reason);
    else if (test->names_removed && removed != test->removed)
        km_buffer_format(how, "expected %" PRIu64 " part%s of the body to be removed, got %" PRIu64,
                         test->removed, test->removed == 1 ? "" : "s", removed);
    else
        return true;
    return false;
}

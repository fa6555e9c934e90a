/* keymoat learn */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "audit/reader.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/author/lesson.h"
#include "cli/author/witness.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/policy_source.h"

static bool is_chosen(const km_arguments *arguments, const json_t *record) {
    const char *run = arguments->filter.run;
    const char *task = arguments->filter.task;
    const char *tool = arguments->filter.tool;
    return (run == NULL || strncmp(km_witness_text(record, "run"), run, strlen(run)) == 0) &&
           (task == NULL || strcmp(km_witness_text(record, "task"), task) == 0) &&
           (tool == NULL || strcmp(km_witness_text(record, "tool"), tool) == 0);
}

static const char *read_entry(const km_arguments *arguments, const km_log_entry *entry,
                              km_evidence *evidence) {
    if (entry->kind == KM_ENTRY_OBJECT)
        return is_chosen(arguments, entry->object) ? km_witness_read(evidence, entry->object) : NULL;
    return entry->kind == KM_ENTRY_TORN       ? "a torn record"
           : entry->kind == KM_ENTRY_TOO_LONG ? "longer than any record"
                                              : "not a record";
}

static KM_RESULT read_log(const km_arguments *arguments, const char *path, km_evidence *evidence,
                          km_notes *damage, km_error *err) {
    KM_AUTO(km_fd_drop)
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return km_fail_errno(err, "cannot open the log %s", path);
    KM_AUTO(km_log_reader_drop) km_log_reader reader = {.fd = fd};
    for (;;) {
        km_log_entry entry;
        KM_TRY(km_log_reader_next(&reader, path, &entry, err));
        if (entry.kind == KM_ENTRY_END)
            return KM_OK;
        const char *fault = read_entry(arguments, &entry, evidence);
        if (fault != NULL)
            km_notes_add(damage, "%s:%" PRIu64 ": %s", path, entry.line, fault);
        KM_TRY(km_evidence_check_room(evidence, err));
    }
}

static KM_RESULT read_logs(const km_arguments *arguments, km_evidence *evidence, km_error *err) {
    KM_AUTO(km_notes_drop) km_notes damage = {0};
    for (size_t i = 0; i < arguments->operands.count; i++)
        KM_TRY(read_log(arguments, arguments->operands.items[i], evidence, &damage, err));
    km_notes_say(&damage, "skipped");
    km_evidence_sort(evidence);
    bool has_filter =
        arguments->filter.run != NULL || arguments->filter.task != NULL || arguments->filter.tool != NULL;
    if (evidence->count == 0)
        return km_fail(err, KM_E_USAGE, "there is nothing to learn from: the logs have no run%s",
                       has_filter ? " that --task, --tool and --run choose" : "");
    return KM_OK;
}

static KM_RESULT check_arguments(const km_arguments *arguments, km_error *err) {
    if (arguments->operands.count == 0)
        return km_fail(err, KM_E_USAGE, "learn needs a log: keymoat learn LOG...");
    struct stat output;
    struct stat log;
    for (size_t i = 0; arguments->output_path != NULL && i < arguments->operands.count; i++)
        if (stat(arguments->output_path, &output) == 0 && stat(arguments->operands.items[i], &log) == 0 &&
            km_is_same_file(&output, &log))
            return km_fail(err, KM_E_USAGE, "-o would replace the log %s", arguments->operands.items[i]);
    return km_output_check(arguments, err);
}

/* Secrets read best above the tasks that name them. */
static void begin_policy(const km_evidence *evidence, km_buffer *out) {
    bool has_secrets = false;
    for (km_history **history = evidence->histories; history < evidence->histories + evidence->count;
         history++)
        for (size_t i = 0; i < (*history)->count; i++) {
            const km_sighting *seen = (*history)->sightings[i];
            has_secrets |=
                seen->kind == KM_SIGHTING_KEY && km_sighting_is_wanted(seen) && seen->preset[0] == '\0';
        }
    km_buffer_format(
        out,
        "# Written by 'keymoat learn'. Read it before you use it: it allows whatever the logged runs "
        "did.\nversion: 1\n%s",
        has_secrets ? "secrets: {}\n" : "");
}

static KM_RESULT write_policy(const km_arguments *arguments, km_error *err) {
    KM_AUTO(km_evidence_drop) km_evidence evidence = {0};
    KM_AUTO(km_learner_drop) km_learner learner = {.arguments = arguments, .evidence = &evidence};
    km_draft *draft = &learner.draft;
    KM_TRY(check_arguments(arguments, err));
    KM_TRY(read_logs(arguments, &evidence, err));
    draft->name = arguments->policy_path != NULL ? arguments->policy_path : "the policy";
    if (arguments->policy_path != NULL)
        KM_TRY(km_file_read(arguments->policy_path, "the policy", KM_POLICY_MAX_BYTES, &draft->text, err));
    else
        begin_policy(&evidence, &draft->text);
    KM_TRY(km_learn(&learner, err));
    KM_TRY(km_output_write(arguments, km_buffer_slice(&draft->text), KM_OUTPUT_PUBLIC, err));
    km_notes_say(&learner.were_denied, "was denied, and is now allowed");
    km_notes_say(&learner.left_out, "left out");
    return KM_OK;
}

static int learn(const km_arguments *arguments) {
    km_error err;
    if (!km_failed(write_policy(arguments, &err)))
        return KM_EXIT_YES;
    km_policy_complain(&err);
    return KM_EXIT_USAGE;
}

const km_command km_command_learn = {
    .name = "learn",
    .operands = "LOG...",
    .summary = "Write the smallest policy that would have allowed the logged runs",
    .details =
        "With --policy it writes that policy with what it lacks added; no other policy is read. What was "
        "denied\n"
        "only for lack of a rule is included, and marked. Standard error lists that, and what is left out.\n"
        "\n"
        "  keymoat run --learn --audit build.jsonl -- make\n"
        "  keymoat learn build.jsonl -o policy.yaml\n",
    .takes = KM_TAKES_LEARNING | KM_TAKES_OUTPUT,
    .usage_status = KM_EXIT_USAGE,
    .run = learn,
};

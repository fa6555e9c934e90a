/* keymoat presets */
#include "rules/presets/presets.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/package_clients.h"

static void list(km_buffer *out) {
    for (const km_preset *preset = km_presets; preset < km_presets + KM_PRESET_COUNT; preset++)
        km_buffer_format(out, "%-12s %.*s\n", preset->name, KM_SLICE_ARGS(km_preset_summary(preset)));
}

/* The client is asked as for a run that starts here. */
static KM_RESULT print(const char *name, km_buffer *out, km_error *err) {
    const km_preset *preset = NULL;
    KM_AUTO(km_policy_drop) const km_policy *empty = NULL;
    KM_AUTO(km_free_drop) char *registry = NULL;
    KM_TRY(km_preset_find(km_slice_of(name), &preset, err));
    KM_TRY(km_policy_parse(NULL, NULL, &empty, err));
    if (preset->client != KM_CLIENT_NONE)
        KM_TRY(km_package_client_ask(preset->client, empty, false, &registry, err));
    return km_preset_write(preset, registry, out, err);
}

static KM_RESULT answer(const km_arguments *arguments, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (arguments->operands.count > 1)
        return km_fail(err, KM_E_USAGE,
                       "presets prints one at a time; a policy joins them with 'use: [A, B]'");
    KM_TRY(km_output_check(arguments, err));
    if (arguments->operands.count == 0)
        list(&text);
    else
        KM_TRY(print(arguments->operands.items[0], &text, err));
    return km_output_write(arguments, km_buffer_slice(&text), KM_OUTPUT_PUBLIC, err);
}

static int run(const km_arguments *arguments) {
    km_error err;
    if (!km_failed(answer(arguments, &err)))
        return KM_EXIT_YES;
    km_say("%s", err.reason);
    return KM_EXIT_USAGE;
}

const km_command km_command_presets = {
    .name = "presets",
    .operands = "[NAME]",
    .summary = "List the built-in presets, or print one as a policy",
    .details = "A preset has the rules and secrets for a known service. Add one to a task with 'use', or:\n"
               "\n"
               "  keymoat run --use claude-code --use npm -- claude\n"
               "\n"
               "For npm and pypi, your own client is asked which registry it uses.\n",
    .takes = KM_TAKES_OUTPUT,
    .usage_status = KM_EXIT_USAGE,
    .run = run,
};

/* `keymoat init`: a first policy, from the keys that are set and the project's files. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/author/starter.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/places.h"

/* Where keymoat looks when no policy is named; to be freed, or NULL. */
static char *usual_place(void) {
    KM_AUTO(km_free_drop) char *folder = km_place_config_folder();
    return folder != NULL ? km_path_join(folder, "policy.yaml") : NULL;
}

static void say_how_to_save(const char *usual) {
    KM_AUTO(km_free_drop) char *folder = km_place_config_folder();
    KM_AUTO(km_buffer_drop) km_buffer command = {0};
    if (usual == NULL || access(usual, F_OK) == 0) {
        km_say("to save this, run 'keymoat init -o FILE'; then 'keymoat check --policy FILE'");
        return;
    }
    km_buffer_add_text(&command, "mkdir -p ");
    km_text_add_word(&command, km_slice_of(folder));
    km_buffer_add_text(&command, " && keymoat init -o ");
    km_text_add_word(&command, km_slice_of(usual));
    km_say("to save this where keymoat looks for it: %s", km_buffer_text(&command));
    km_say("then run 'keymoat check' and 'keymoat run -- COMMAND'");
}

static void say_what_is_next(const char *written, const char *usual) {
    KM_AUTO(km_free_drop) char *path = km_place_absolute(written);
    KM_AUTO(km_buffer_drop) km_buffer option = {0};
    const char *named = getenv("KEYMOAT_POLICY");
    const char *found = named != NULL && named[0] != '\0' ? named : usual;
    if (path == NULL || found == NULL || strcmp(path, found) != 0) {
        km_buffer_add_text(&option, " --policy ");
        km_text_add_word(&option, km_slice_of(written));
    }
    km_say("wrote %s; read it, then run:", written);
    km_say("  keymoat check%s", km_buffer_text(&option));
    km_say("  keymoat run%s -- COMMAND", km_buffer_text(&option));
}

static KM_RESULT write_policy(const km_arguments *arguments, km_error *err) {
    if (arguments->operands.count > 0)
        return km_fail(err, KM_E_USAGE,
                       "init takes no operands; it looks at the working directory, and -o FILE saves");
    KM_TRY(km_output_check(arguments, err));
    KM_AUTO(km_clues_drop) km_clues clues = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_clues_gather(&clues);
    km_starter_write(&clues, &text);
    return km_output_write(arguments, km_buffer_slice(&text), KM_OUTPUT_PUBLIC, err);
}

static int init(const km_arguments *arguments) {
    km_error err;
    if (km_failed(write_policy(arguments, &err))) {
        km_say("%s", err.reason);
        return KM_EXIT_USAGE;
    }
    KM_AUTO(km_free_drop) char *usual = usual_place();
    if (arguments->output_path == NULL || strcmp(arguments->output_path, "-") == 0)
        say_how_to_save(usual);
    else
        say_what_is_next(arguments->output_path, usual);
    return KM_EXIT_YES;
}

const km_command km_command_init = {
    .name = "init",
    .operands = "",
    .summary = "Write a first policy, from the keys that are set and the project's files",
    .details =
        "It uses the names of variables, never their values. The project's files can only pick presets;\n"
        "whatever else they suggest is commented out.\n",
    .takes = KM_TAKES_OUTPUT,
    .usage_status = KM_EXIT_USAGE,
    .run = init,
};

/* Picks the subcommand. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/private_key.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "sandbox/attach/handover.h"
#include "sandbox/attach/holder.h"
#include "sandbox/gvisor/guest.h"
#include "sandbox/launcher.h"

static const km_command *const commands[] = {
    &km_command_run,        &km_command_demo,    &km_command_doctor,  &km_command_init,
    &km_command_check,      &km_command_explain, &km_command_presets, &km_command_learn,
    &km_command_compile,    &km_command_serve,   &km_command_attach,  &km_command_token,
    &km_command_ps,         &km_command_freeze,  &km_command_thaw,    &km_command_kill,
    &km_command_pending,    &km_command_approve, &km_command_deny,    &km_command_ca_init,
    &km_command_log_verify, &km_command_log,     &km_command_report,
};

static void show_commands(FILE *out) {
    fputs("Usage: keymoat COMMAND [OPTIONS]\n\n"
          "Runs untrusted code that can reach only the hosts you allow, and never holds a real key:\n\n"
          "  keymoat run --use anthropic -- python3 agent.py\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < KM_COUNT(commands); i++)
        fprintf(out, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'keymoat COMMAND --help' has the options; 'keymoat --version' prints the version.\n", out);
}

/* How many of the arguments spell the command's name; 0 if they don't. */
static int words_matched(const km_command *command, char **argv) {
    int count = 0;
    for (km_slice rest = km_slice_of(command->name); rest.len > 0; count++)
        if (argv[count] == NULL || !km_slice_eq(km_slice_cut(&rest, ' '), km_slice_of(argv[count])))
            return 0;
    return count;
}

static int run_command(const km_command *command, int argc, char **argv) {
    KM_AUTO(km_arguments_drop) km_arguments arguments = {0};
    km_error err;
    if (km_failed(km_arguments_parse(command, argc, argv, &arguments, &err))) {
        km_say("%s%s 'keymoat %s --help'", err.reason,
               km_slice_ends(km_slice_of(err.reason), KM_SLICE("?")) ? " See" : "; see", command->name);
        return command->usage_status;
    }
    if (!arguments.wants_help)
        return command->run(&arguments);
    km_command_help(command, stdout);
    return KM_EXIT_YES;
}

static bool asks_for_help(const char *argument) {
    return argument != NULL &&
           (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0 || strcmp(argument, "help") == 0);
}

static int dispatch(int argc, char **argv) {
    for (size_t i = 0; i < KM_COUNT(commands); i++) {
        int words = words_matched(commands[i], argv);
        if (words > 0)
            return run_command(commands[i], argc - words, argv + words);
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("keymoat " KM_VERSION);
        return KM_EXIT_YES;
    }
    if (asks_for_help(argv[0])) {
        show_commands(stdout);
        return KM_EXIT_YES;
    }
    km_guess guess = {.typed = km_slice_of(argv[0])};
    for (size_t i = 0; i < KM_COUNT(commands); i++)
        km_guess_offer(&guess, km_slice_of(commands[i]->name));
    km_say("there is no command '%s'; 'keymoat --help' lists them%s", argv[0], km_guess_hint(&guess).text);
    return KM_EXIT_USAGE;
}

/* Otherwise the log or a control socket could become descriptor 1, and be inherited by the sandbox. */
static bool fill_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv) {
    if (!fill_standard_descriptors())
        return KM_EXIT_NO_SANDBOX;
    if (argc < 2) {
        show_commands(stderr);
        return KM_EXIT_USAGE;
    }
    if (strcmp(argv[1], KM_LAUNCHER_RESUME) == 0)
        return km_launch_resume(argc - 2, argv + 2);
    if (strcmp(argv[1], KM_HOLDER_RESUME) == 0)
        return km_holder_run(argv[2]);
    if (strcmp(argv[1], KM_GUEST_ARGUMENT) == 0)
        km_guest_run();
    km_private_key_prepare();
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    km_say("cannot write to standard output: %s", strerror(errno));
    return KM_EXIT_USAGE;
}

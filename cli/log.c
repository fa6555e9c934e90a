/* keymoat log */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "audit/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/log_query.h"

static bool wants_colour(void) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (no_colour == NULL || no_colour[0] == '\0') &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

static km_view *choose_view(const km_arguments *arguments, const km_log_query *query) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    km_screen screen = {.out = km_progress_output(),
                        .has_colour = wants_colour(),
                        .columns = size.ws_col,
                        .is_one_run = query->wants_latest && !query->follows,
                        .secret = query->filter.secret};
    if (arguments->wants_summary)
        return (arguments->wants_json ? km_view_summary_json : km_view_summary)(&screen);
    return (arguments->wants_json ? km_view_json : km_view_timeline)(&screen);
}

static int show_log(const km_arguments *arguments) {
    if (arguments->wants_summary && arguments->follows) {
        km_say("--summary can't go with --follow: it is printed when the logs end");
        return KM_EXIT_USAGE;
    }
    KM_AUTO(km_log_query_drop) km_log_query query = {0};
    km_error err;
    if (km_failed(
            km_log_query_open(arguments, !arguments->wants_summary && !arguments->wants_all, &query, &err))) {
        km_say("%s", err.reason);
        return KM_EXIT_USAGE;
    }
    return km_log_query_run(&query, choose_view(arguments, &query));
}

const km_command km_command_log = {
    .name = "log",
    .operands = "[LOG...]",
    .summary = "Show the latest run, or search the audit log",
    .details =
        "A LOG is a file, a folder, or - for standard input; the default is ~/.local/state/keymoat. A "
        "filter\n"
        "or --summary searches every run, and a request's response goes with it. Where a key was used:\n\n"
        "  keymoat log --summary --secret GITHUB_TOKEN --since 30d\n\n"
        "Exits with 0 if a record matches, 1 if none does, and 2 if a file can't be read.\n"
        "'keymoat log verify' checks that the log is whole.\n",
    .takes = KM_TAKES_FILTERS | KM_TAKES_VIEW | KM_TAKES_JSON,
    .usage_status = KM_EXIT_USAGE,
    .run = show_log,
};

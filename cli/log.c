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

typedef km_view *(*view_maker)(const km_screen *screen);

static KM_RESULT choose_view(const km_arguments *arguments, view_maker *out, km_error *err) {
    static const struct {
        const char *name;
        view_maker records, summary;
    } formats[] = {{"text", km_view_timeline, km_view_summary},
                   {"json", km_view_json, km_view_summary_json},
                   {"ocsf", km_view_ocsf, NULL}};
    const char *name = arguments->wants_json ? "json" : "text";
    if (arguments->format != NULL)
        name = arguments->format;
    if (arguments->wants_json && strcmp(name, "json") != 0)
        return km_fail(err, KM_E_USAGE, "--json can't go with --format %s", name);
    if (arguments->wants_summary && arguments->follows)
        return km_fail(err, KM_E_USAGE, "--summary can't go with --follow: it is printed when the logs end");
    for (size_t i = 0; i < KM_COUNT(formats); i++) {
        if (strcmp(name, formats[i].name) != 0)
            continue;
        *out = arguments->wants_summary ? formats[i].summary : formats[i].records;
        return *out != NULL ? KM_OK : km_fail(err, KM_E_USAGE, "--summary can't go with --format %s", name);
    }
    return km_fail(err, KM_E_USAGE, "--format needs text, json or ocsf, not '%s'", name);
}

static km_view *open_view(view_maker make_view, const km_log_query *query) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    km_screen screen = {.out = km_progress_output(),
                        .has_colour = wants_colour(),
                        .columns = size.ws_col,
                        .is_one_run = query->wants_latest && !query->follows,
                        .secret = query->filter.secret};
    return make_view(&screen);
}

static int show_log(const km_arguments *arguments) {
    view_maker make_view = km_view_timeline;
    KM_AUTO(km_log_query_drop) km_log_query query = {0};
    km_error err;
    if (km_failed(choose_view(arguments, &make_view, &err)) ||
        km_failed(
            km_log_query_open(arguments, !arguments->wants_summary && !arguments->wants_all, &query, &err))) {
        km_say("%s", err.reason);
        return KM_EXIT_USAGE;
    }
    return km_log_query_run(&query, open_view(make_view, &query));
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

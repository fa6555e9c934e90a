/* keymoat report */
#include <fcntl.h>
#include <unistd.h>

#include "audit/format.h"
#include "audit/progress.h"
#include "audit/report/ink.h"
#include "audit/report/page.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/log_query.h"
#include "cli/output.h"
#include "cli/trust.h"

static bool is_log(const char *path) {
    char head[sizeof KM_RECORD_START - 1];
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    return fd >= 0 && read(fd, head, sizeof head) == sizeof head &&
           memcmp(head, KM_RECORD_START, sizeof head) == 0;
}

static KM_RESULT check_output(const km_arguments *arguments, km_error *err) {
    const char *path = arguments->output_path;
    if (path == NULL && isatty(STDOUT_FILENO))
        return km_fail(err, KM_E_USAGE,
                       "the report is a web page; name a file for it, as with -o report.html");
    KM_TRY(km_output_check(arguments, err));
    if (path != NULL && is_log(path))
        return km_fail(err, KM_E_USAGE, "%s is an audit log, which not even --force replaces", path);
    return KM_OK;
}

static bool may_read(void *user, int fd) {
    (void)user;
    (void)fd;
    return true;
}

/* A page that lacked a file would look whole. */
static KM_RESULT read_logs(km_shelf *shelf, km_report *page, km_error *err) {
    km_shelf_facts facts = km_shelf_describe(shelf);
    km_progress_begin("Reading", facts.has_pipe ? 0 : facts.bytes);
    km_shelf_read(shelf, &(km_shelf_reader){.take = km_report_take, .may_read = may_read, .user = page});
    km_progress_end();
    if (km_shelf_describe(shelf).has_failures)
        return km_fail(err, KM_E_SYSTEM, "no report was written, since a log could not be read");
    return KM_OK;
}

static void say_facts(const km_report_facts *facts) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (facts->matches < facts->records) {
        km_ink_add_count(&text, facts->matches);
        km_buffer_add_text(&text, " of ");
    }
    km_ink_add_many(&text, facts->records, "record");
    km_say("the report covers %s. The record: %s", km_buffer_text(&text), facts->state);
}

static KM_RESULT write_report(const km_arguments *arguments, km_error *err) {
    KM_TRY(check_output(arguments, err));
    KM_AUTO(km_log_query_drop) km_log_query query = {0};
    KM_TRY(km_log_query_open(arguments, false, &query, err));
    KM_AUTO(km_trust_drop) km_trust trust = {0};
    KM_AUTO(km_report_drop) km_report *page = km_report_new(&query.filter);
    KM_TRY(km_trust_apply(arguments, km_report_verifier(page), &trust, err));
    KM_TRY(read_logs(query.shelf, page, err));
    KM_AUTO(km_buffer_drop) km_buffer html = {0};
    km_report_facts facts;
    KM_TRY(km_report_draw(page, arguments->allows_open, &html, &facts, err));
    KM_TRY(km_output_write(arguments, km_buffer_slice(&html), KM_OUTPUT_PRIVATE, err));
    say_facts(&facts);
    return KM_OK;
}

static int report(const km_arguments *arguments) {
    km_error err;
    if (!km_failed(write_report(arguments, &err)))
        return KM_EXIT_YES;
    km_say("%s", err.reason);
    return KM_EXIT_USAGE;
}

const km_command km_command_report = {
    .name = "report",
    .operands = "[LOG...]",
    .summary = "Draw the audit log as one web page",
    .details =
        "The page says what left, what was stopped, and whether the record is whole. It uses no network.\n"
        "A LOG is a file, a folder, or - for standard input; the default is ~/.local/state/keymoat.\n\n"
        "  keymoat report --since 7d --key audit.pub -o report.html\n\n"
        "Exits with 0 if the page was written, whatever it shows, and otherwise with 2.\n",
    .takes = KM_TAKES_FILTERS | KM_TAKES_TRUST | KM_TAKES_OUTPUT,
    .usage_status = KM_EXIT_USAGE,
    .run = report,
};

#include <fcntl.h>

#include "audit/progress.h"
#include "audit/report/log_names.h"
#include "audit/verify.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/trust.h"

static KM_RESULT read_logs(km_verifier *verifier, const km_strings *paths, km_error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        KM_AUTO(km_fd_drop) int fd = open(paths->items[i], O_RDONLY | O_CLOEXEC | O_NOCTTY);
        if (fd < 0)
            return km_fail_errno(err, "cannot open the log %s", paths->items[i]);
        KM_TRY(km_verifier_read(verifier, fd, paths->items[i], err));
    }
    return KM_OK;
}

static KM_RESULT find_and_read_logs(km_verifier *verifier, const km_strings *given, km_strings *paths,
                                    km_error *err) {
    if (given->count == 0)
        return km_fail(err, KM_E_USAGE, "log verify needs a file: keymoat log verify LOG...");
    KM_TRY(km_log_names_order(given, paths, err));
    km_progress_begin("Verifying", km_progress_size_of(paths));
    km_status status = read_logs(verifier, paths, err);
    km_progress_end();
    return status;
}

static int verify(const km_arguments *arguments) {
    km_verifier *verifier = km_verifier_new(km_progress_output());
    KM_AUTO(km_trust_drop) km_trust trust = {0};
    KM_AUTO(km_strings_drop) km_strings paths = {0}; /* the verifier borrows them */
    km_error err = {0};
    int status = KM_EXIT_USAGE;
    if (km_failed(km_trust_apply(arguments, verifier, &trust, &err)) ||
        km_failed(find_and_read_logs(verifier, &arguments->operands, &paths, &err)))
        km_say("%s", err.reason);
    else
        status = km_verifier_finish(verifier, arguments->allows_open) ? KM_EXIT_YES : KM_EXIT_NO;
    km_verifier_free(verifier);
    return status;
}

const km_command km_command_log_verify = {
    .name = "log verify",
    .operands = "LOG...",
    .summary = "Check the hash chains and signatures of an audit log",
    .details =
        "Names each record that was edited, removed, moved or added. A run may span files: a folder's logs\n"
        "and a log's rotated files are put in order, and others must be given oldest first.\n"
        "Exits with 0 if the log is verified, 1 if it is not, and 2 if a file can't be read.\n",
    .takes = KM_TAKES_TRUST,
    .usage_status = KM_EXIT_USAGE,
    .run = verify,
};

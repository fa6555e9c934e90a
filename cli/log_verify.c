#include <fcntl.h>

#include "audit/progress.h"
#include "audit/report/log_names.h"
#include "audit/report/shelf.h"
#include "audit/verify.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/trust.h"

typedef struct {
    km_verifier *verifier;
    km_strings *names; /* which the verifier borrows */
    km_error *err;
} folder_check;

static void take(void *user, km_log_reader *reader, const char *path, km_log_entry *entry) {
    folder_check *self = user;
    km_strings *names = self->names;
    if (names->count == 0 || strcmp(names->items[names->count - 1], path) != 0)
        km_strings_add(names, km_slice_of(path));
    km_log_reader_parse(reader, entry);
    km_error err;
    if (km_failed(km_verifier_take(self->verifier, names->items[names->count - 1], entry, &err)))
        *self->err = err;
}

static bool may_read(void *user, int fd) {
    (void)fd;
    return ((const folder_check *)user)->err->code == KM_E_NONE;
}

/* A shelf finds a file again that is rotated while those before it are read. */
static KM_RESULT read_folder(km_verifier *verifier, const char *folder, km_strings *names, km_error *err) {
    KM_AUTO(km_shelf_drop) km_shelf *shelf = km_shelf_new();
    KM_TRY(km_shelf_add(shelf, KM_PLACE_GIVEN, folder, err));
    km_shelf_scan(shelf);
    km_progress_begin("Verifying", km_shelf_describe(shelf).bytes);
    km_shelf_read(shelf, &(km_shelf_reader){.take = take,
                                            .may_read = may_read,
                                            .user = &(folder_check){verifier, names, err}});
    km_progress_end();
    if (km_shelf_describe(shelf).has_failures)
        return km_fail(err, KM_E_SYSTEM, "cannot read all of %s", folder);
    return (km_status){err->code};
}

static KM_RESULT read_file(km_verifier *verifier, const char *path, km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return km_fail_errno(err, "cannot open the log %s", path);
    return km_verifier_read(verifier, fd, path, err);
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static KM_RESULT read_logs(km_verifier *verifier, const km_strings *paths, km_strings *names, km_error *err) {
    if (paths->count == 0)
        return km_fail(err, KM_E_USAGE, "log verify needs a file: keymoat log verify LOG...");
    km_progress_begin("Verifying", km_progress_size_of(paths));
    km_status status = KM_OK;
    for (size_t i = 0; i < paths->count && !km_failed(status); i++)
        status = is_folder(paths->items[i]) ? read_folder(verifier, paths->items[i], names, err)
                                            : read_file(verifier, paths->items[i], err);
    km_progress_end();
    return status;
}

static int verify(const km_arguments *arguments) {
    km_verifier *verifier = km_verifier_new(km_progress_output());
    KM_AUTO(km_trust_drop) km_trust trust = {0};
    KM_AUTO(km_strings_drop) km_strings paths = km_log_names_order(&arguments->operands);
    KM_AUTO(km_strings_drop) km_strings names = {0};
    km_error err = {0};
    int status = KM_EXIT_USAGE;
    if (km_failed(km_trust_apply(arguments, verifier, &trust, &err)) ||
        km_failed(read_logs(verifier, &paths, &names, &err)))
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

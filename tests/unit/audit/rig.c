#include "tests/unit/audit/rig.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "audit/verify.h"
#include "base/file.h"
#include "base/memory.h"

int rig_open(void **state) {
    log_rig *made = KM_NEW(log_rig);
    km_error err = {0};
    assert_false(km_failed(km_memfd_of(KM_SLICE(""), &made->fd, &err)));
    assert_int_equal(fcntl(made->fd, F_SETFL, O_APPEND), 0);
    made->mask = km_mask_new();
    made->log = km_log_new(made->fd);
    made->chain = rig_chain(made, made->log, "a");
    *state = made;
    return 0;
}

int rig_close(void **state) {
    log_rig *made = *state;
    km_chain_free(made->chain);
    km_log_free(made->log);
    km_mask_free(made->mask);
    km_buffer_drop(&made->content);
    km_fd_drop(&made->fd);
    free(made->findings);
    free(made);
    return 0;
}

km_chain *rig_chain(const log_rig *rig, km_log *log, const char *run) {
    return km_chain_new(log, &(km_chain_identity){.run = run, .task = "default"}, rig->mask);
}

void rig_record(km_chain *chain, const char *kind) {
    km_record_begin(chain, kind, RIG_TIME_MS);
    km_record_text(chain, "path", KM_SLICE("/caf\xc3\xa9\n{\"v\":1,\"seq\":"));
    km_record_flag(chain, "tls", true);
    (strcmp(kind, "exit") == 0 ? km_record_end_run : km_record_end)(chain);
}

const char *rig_flushed(log_rig *rig) {
    km_error err = {0};
    assert_false(km_failed(km_log_flush(rig->log, &err)));
    km_buffer_clear(&rig->content);
    assert_int_equal(lseek(rig->fd, 0, SEEK_SET), 0);
    assert_false(km_failed(km_fd_read(rig->fd, "the log", KM_MIB(16), &rig->content, &err)));
    return km_buffer_text(&rig->content);
}

void rig_fail_flush(const log_rig *rig, km_log *log, size_t room) {
    struct rlimit usual;
    km_error err = {0};
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)lseek(rig->fd, 0, SEEK_END) + room, usual.rlim_max});
    km_status status = km_log_flush(log, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(status.code, KM_E_AUDIT_UNAVAILABLE);
}

bool rig_verifies_files(log_rig *rig, const km_slice *files, size_t count, bool allows_open) {
    size_t len = 0;
    free(rig->findings);
    FILE *out = open_memstream(&rig->findings, &len);
    km_verifier *verifier = km_verifier_new(out);
    if (rig->allows_partial)
        km_verifier_allow_partial(verifier);
    for (size_t i = 0; i < count; i++) {
        KM_AUTO(km_fd_drop) int fd = -1;
        km_error err = {0};
        assert_false(km_failed(km_memfd_of(files[i], &fd, &err)));
        assert_false(km_failed(km_verifier_read(verifier, fd, i == 0 ? "log" : "log2", &err)));
    }
    bool is_verified = km_verifier_finish(verifier, allows_open);
    km_verifier_free(verifier);
    fclose(out);
    return is_verified;
}

bool rig_verifies(log_rig *rig, const char *text, bool allows_open) {
    km_slice file = km_slice_of(text);
    return rig_verifies_files(rig, &file, 1, allows_open);
}

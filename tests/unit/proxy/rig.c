#include "tests/unit/proxy/rig.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

static const km_slice policy_text =
    KM_SLICE_INIT("version: 1\n"
                  "secrets:\n"
                  "  OURS: {hosts: a.test}\n"
                  "  THEIRS: {hosts: a.test}\n"
                  "  OPTIONAL: {hosts: a.test, from: 'file:none', optional: true}\n"
                  "tasks:\n"
                  "  default: {secrets: [OURS, OPTIONAL], allow: [a.test]}\n"
                  "  other: {secrets: [THEIRS], allow: [a.test]}\n");

static int keep(const keeper_rig *rig, int socket) {
    km_keeper_config config = {.policy = rig->policy, .log_path = rig->log_path};
    km_error err;
    if (km_failed(km_policy_task(rig->policy, KM_DEFAULT_TASK, &config.task, &err)) ||
        setenv("OURS", RIG_KEY, 1) < 0 || setenv("THEIRS", "made-up-key-of-another", 1) < 0)
        abort();
    close(rig->socket);
    return km_keeper_serve(socket, &config);
}

int rig_start_keeper(void **state) {
    keeper_rig *rig = KM_NEW(keeper_rig);
    rig->folder = km_strdup("/tmp/keymoat-test-XXXXXX");
    assert_non_null(mkdtemp(rig->folder));
    rig->log_path = km_path_join(rig->folder, "log");
    KM_AUTO(km_free_drop) char *path = km_path_join(rig->folder, "p.yaml");
    km_error err;
    if (km_failed(
            km_policy_parse(&(km_policy_file){policy_text, path, path, NULL}, NULL, &rig->policy, &err)))
        fail_msg("%s", err.reason);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    rig->socket = ends[0];
    rig->pid = fork();
    assert_true(rig->pid >= 0);
    if (rig->pid == 0)
        _exit(keep(rig, ends[1]));
    close(ends[1]);
    *state = rig;
    return 0;
}

int rig_wait_for_keeper(keeper_rig *rig) {
    int status = 0;
    assert_int_equal(waitpid(rig->pid, &status, 0), rig->pid);
    rig->pid = 0;
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

int rig_stop_keeper(void **state) {
    keeper_rig *rig = *state;
    km_fd_drop(&rig->socket);
    if (rig->pid != 0)
        assert_int_equal(rig_wait_for_keeper(rig), EXIT_SUCCESS);
    unlink(rig->log_path);
    assert_int_equal(rmdir(rig->folder), 0);
    km_policy_release(rig->policy);
    free(rig->log_path);
    free(rig->folder);
    free(rig);
    return 0;
}

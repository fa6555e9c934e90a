#include "sandbox/helpers.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "tests/unit/base/rig.h"

/* `ending` is an exit status, or minus a signal. The child has ended on return, but is not reaped. */
static void end_child(bool leads_session, int ending) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NAME, "helper", 0, 0, 0);
        if (leads_session)
            setsid();
        _exit(ending < 0 ? raise(-ending) : ending);
    }
    assert_int_equal(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
}

static void assert_reaping_says(bool have_served, const char *expected) {
    KM_AUTO(km_fd_drop) int real = dup(STDERR_FILENO);
    KM_AUTO(km_fd_drop) int caught = -1;
    KM_AUTO(km_buffer_drop) km_buffer said = {0};
    km_error err;
    assert_false(km_failed(km_memfd_of(KM_SLICE(""), &caught, &err)));
    dup2(caught, STDERR_FILENO);
    km_helpers_reap(have_served);
    dup2(real, STDERR_FILENO);
    lseek(caught, 0, SEEK_SET);
    assert_false(km_failed(km_fd_read(caught, "what was said", KM_KIB(4), &said, &err)));
    assert_string_equal(km_buffer_text(&said), expected);
}

TEST(a_failure_is_told_unless_it_was_a_refusal_to_start) {
    end_child(true, 3);
    assert_reaping_says(true, "keymoat: helper failed with status 3\n");
    end_child(true, 3);
    assert_reaping_says(false, "");
}

TEST(death_by_a_signal_is_always_told) {
    end_child(true, -SIGKILL);
    assert_reaping_says(false, "keymoat: helper died of signal 9 (Killed)\n");
}

TEST(a_clean_end_and_a_shells_other_children_are_not_told) {
    end_child(false, 3);
    end_child(true, 0);
    assert_reaping_says(true, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_is_told_unless_it_was_a_refusal_to_start),
        cmocka_unit_test(death_by_a_signal_is_always_told),
        cmocka_unit_test(a_clean_end_and_a_shells_other_children_are_not_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

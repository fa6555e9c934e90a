#include "tests/unit/proxy/launcher.h"
#include "tests/unit/proxy/split.h"

#define OPEN "{\"v\":1,\"id\":1,\"op\":\"open\",\"task\":\"default\"}\n"
#define START "{\"v\":1,\"id\":2,\"op\":\"start\"}\n"
#define FINISH "{\"v\":1,\"id\":3,\"op\":\"finish\",\"status\":0,\"cause\":\"exit\"}\n"

static void another_version_or_op_is_refused_and_changes_nothing(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    launcher_request(&from, "{\"v\":2,\"id\":7,\"op\":\"open\",\"task\":\"default\"}\n", 7,
                     "speaks version 1");
    launcher_request(&from, "{\"id\":8,\"op\":\"open\",\"task\":\"default\"}\n", 8, "speaks version 1");
    launcher_request(&from, "{\"v\":1,\"id\":9,\"op\":\"reveal\"}\n", 9, "no such op");
    launcher_request(&from, "{\"v\":1,\"id\":10,\"op\":\"open\"}\n", 10, "names no task");
    launcher_request(&from, OPEN, 1, NULL);
}

static void requests_out_of_order_are_refused(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    launcher_request(&from, START, 2, "start is out of turn");
    launcher_request(&from, FINISH, 3, "finish is out of turn");
    launcher_request(&from, OPEN, 1, NULL);
    launcher_request(&from, OPEN, 1, "open is out of turn");
    launcher_request(&from, START, 2, "a descriptor for each");
    launcher_request(&from, FINISH, 3, NULL);
    launcher_request(&from, FINISH, 3, "finish is out of turn");
    launcher_request(&from, START, 2, "start is out of turn");
}

static void a_request_that_does_not_wait_for_the_last_reply_is_refused(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    launcher_request(&from, OPEN FINISH, 3, "finish is out of turn");
    launcher_expect_reply(&from, 1, NULL);
}

static void a_task_whose_keys_the_keeper_withholds_cannot_start(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    launcher_request(&from, "{\"v\":1,\"id\":1,\"op\":\"open\",\"task\":\"other\"}\n", 1, "secret THEIRS");
    launcher_request(&from, START, 2, "start is out of turn");
}

static void any_split_of_the_requests_gets_the_same_replies(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    for (rig_split split = {.seed = 1, .max_len = 1}; split.max_len < 200; split.max_len++) {
        for (km_slice rest = KM_SLICE(FINISH " {\"id\":5,\"x\":\"\\n\xc3\xa9\"}\r\n" START); rest.len > 0;)
            launcher_say(&from, rig_take_piece(&split, &rest));
        launcher_expect_reply(&from, 3, "finish is out of turn");
        launcher_expect_reply(&from, 5, "speaks version 1");
        launcher_expect_reply(&from, 2, "start is out of turn");
    }
}

static void a_line_that_is_no_object_ends_the_session(void **state) {
    KM_AUTO(launcher_close) launcher from;
    launcher_open(&from, *state);
    km_error err;
    launcher_say(&from, KM_SLICE("[]\n" OPEN));
    assert_int_equal(km_inbox_fill(&from.inbox, from.socket, &err).code, KM_E_CONTROL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_KEEPER(another_version_or_op_is_refused_and_changes_nothing),
        WITH_KEEPER(requests_out_of_order_are_refused),
        WITH_KEEPER(a_request_that_does_not_wait_for_the_last_reply_is_refused),
        WITH_KEEPER(a_task_whose_keys_the_keeper_withholds_cannot_start),
        WITH_KEEPER(any_split_of_the_requests_gets_the_same_replies),
        WITH_KEEPER(a_line_that_is_no_object_ends_the_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <fcntl.h>
#include <stdlib.h>

#include "proxy/keeper/client.h"
#include "tests/unit/proxy/rig.h"

static km_keeper_answer ask(const keeper_rig *rig, km_ask what, uint32_t index) {
    km_keeper_request request = {.ask = what, .index = index};
    km_keeper_answer answer = {0};
    assert_int_equal(send(rig->socket, &request, sizeof request, 0), sizeof request);
    km_keeper_reply reply;
    assert_int_equal(km_socket_receive(rig->socket, &reply, sizeof reply, &answer.fds), sizeof reply);
    answer.error = reply.error;
    return answer;
}

static void assert_secret_is_refused(const keeper_rig *rig, uint32_t index) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = ask(rig, KM_ASK_SECRET, index);
    assert_int_equal(answer.error.code, KM_E_SECRET_UNAVAILABLE);
    assert_string_equal(answer.error.reason, "it does not belong to this task");
    assert_int_equal(answer.fds.count, 0);
}

static void assert_is_the_last_request(keeper_rig *rig, const void *request, size_t size) {
    char byte = 0;
    assert_int_equal(send(rig->socket, request, size, 0), size);
    assert_int_equal(recv(rig->socket, &byte, 1, 0), 0);
    assert_int_equal(rig_wait_for_keeper(rig), EXIT_FAILURE);
}

static void it_hands_over_a_secret_of_its_task(void **state) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = ask(*state, KM_ASK_SECRET, RIG_OURS);
    KM_AUTO(km_buffer_drop) km_buffer key = {0};
    km_error err;
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    assert_false(km_failed(km_keeper_answer_reading(&answer, &reading, &err)));
    km_secret_emit(reading.values[0], &key);
    assert_slice(km_buffer_slice(&key), RIG_KEY);
}

static void a_missing_optional_secret_is_no_error(void **state) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = ask(*state, KM_ASK_SECRET, RIG_OPTIONAL);
    assert_int_equal(answer.error.code, KM_E_NONE);
    assert_int_equal(answer.fds.count, 0);
}

static void it_refuses_another_tasks_secret(void **state) {
    assert_secret_is_refused(*state, RIG_THEIRS);
}

static void it_refuses_an_index_out_of_range(void **state) {
    assert_secret_is_refused(*state, RIG_SECRET_COUNT);
    assert_secret_is_refused(*state, UINT32_MAX);
}

static void the_log_comes_open_for_appending(void **state) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = ask(*state, KM_ASK_LOG, 0);
    assert_int_equal(answer.fds.count, 1);
    assert_int_equal(fcntl(answer.fds.items[0], F_GETFL) & (O_ACCMODE | O_APPEND), O_WRONLY | O_APPEND);
}

static void an_unknown_request_ends_it(void **state) {
    assert_is_the_last_request(*state, &(km_keeper_request){.ask = KM_ASK_COUNT}, sizeof(km_keeper_request));
}

static void a_short_request_ends_it(void **state) {
    assert_is_the_last_request(*state, &(km_keeper_request){.ask = KM_ASK_SECRET},
                               sizeof(km_keeper_request) - 1);
}

static void a_long_request_ends_it(void **state) {
    km_keeper_request two[2] = {{.ask = KM_ASK_SECRET}};
    assert_is_the_last_request(*state, two, sizeof two);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_KEEPER(it_hands_over_a_secret_of_its_task),
        WITH_KEEPER(a_missing_optional_secret_is_no_error),
        WITH_KEEPER(it_refuses_another_tasks_secret),
        WITH_KEEPER(it_refuses_an_index_out_of_range),
        WITH_KEEPER(the_log_comes_open_for_appending),
        WITH_KEEPER(an_unknown_request_ends_it),
        WITH_KEEPER(a_short_request_ends_it),
        WITH_KEEPER(a_long_request_ends_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Asks the launcher which process opened a connection, and holds its first decision briefly for the answer.
 */
#include "base/memory.h"
#include "proxy/connection.h"
#include "proxy/connection_state.h"

enum { MAX_OPEN_QUESTIONS = 64, PATIENCE_MS = 50 };

void km_connection_ask_owner(km_connection *connection, const km_destination *destination) {
    km_run *run = connection->client.run;
    if (!run->finds_owners || !destination->is_known || run->open_questions == MAX_OPEN_QUESTIONS)
        return;
    run->open_questions++;
    connection->expects_owner = true;
    run->events->on_question(
        run->owner, km_must(json_pack(
                        "{s:s, s:I, s:s, s:i, s:s, s:i}", "event", "connection", "conn",
                        (json_int_t)connection->client.id, "from",
                        km_address_format(&destination->source).text, "from_port", destination->source_port,
                        "to", km_address_format(&destination->address).text, "to_port", destination->port)));
}

void km_connection_stop_waiting(km_connection *connection) {
    km_connection_step *then = connection->after_owner;
    connection->expects_owner = false;
    connection->after_owner = NULL;
    if (then != NULL)
        then(connection);
}

static void on_patience_over(void *owner) {
    km_connection_stop_waiting(owner);
}

/* The stream's next owner is told again. */
static void on_error_while_waiting(void *owner, const char *cause) {
    (void)owner, (void)cause;
}

void km_connection_await_owner(km_connection *connection, km_connection_step *then) {
    static const km_stream_events waiting = {.on_deadline = on_patience_over,
                                             .on_error = on_error_while_waiting};
    if (!connection->expects_owner) {
        then(connection);
        return;
    }
    connection->after_owner = then;
    km_stream_own(connection->stream, &waiting, connection);
    km_stream_set_reading(connection->stream, false);
    km_stream_set_deadline(connection->stream, PATIENCE_MS);
}

/* The list is in order of id, and its first entry's `prev` is its last. */
static km_connection *find_recent(const km_run *run, uint64_t id) {
    km_connection *connection = run->connections != NULL ? run->connections->prev : NULL;
    while (connection != run->connections && connection->client.id > id)
        connection = connection->prev;
    return connection != NULL && connection->client.id == id ? connection : NULL;
}

void km_connections_hear_owner(km_run *run, uint64_t id, const json_t *answer) {
    run->open_questions -= run->open_questions > 0;
    km_connection *connection = find_recent(run, id);
    if (connection == NULL)
        return;
    km_process_drop(&connection->client.process);
    connection->client.process = km_process_of(answer);
    km_connection_stop_waiting(connection);
}

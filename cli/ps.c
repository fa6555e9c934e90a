/* keymoat ps */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/operator.h"

enum { MAX_COMMAND_BYTES = 60 };

typedef void cell_writer(const json_t *run, const char *member, km_buffer *out);

static km_slice text_of(const json_t *value) {
    return (km_slice){json_string_value(value), json_string_length(value)};
}

static void write_text(const json_t *run, const char *member, km_buffer *out) {
    km_text_add_printable(out, text_of(json_object_get(run, member)));
}

static void write_count(const json_t *run, const char *member, km_buffer *out) {
    km_buffer_add_number(out, (uint64_t)json_integer_value(json_object_get(run, member)));
}

static void write_scope(const json_t *run, const char *member, km_buffer *out) {
    write_text(run, member, out);
    if (json_object_get(run, "tool") != NULL)
        km_buffer_add_byte(out, '/');
    write_text(run, "tool", out);
}

/* In the largest unit of which it has two. */
static void write_age(const json_t *run, const char *member, km_buffer *out) {
    static const struct {
        char name;
        uint64_t ms;
    } units[] = {{'d', 86400000}, {'h', 3600000}, {'m', 60000}, {'s', 1000}};
    uint64_t ms = (uint64_t)json_integer_value(json_object_get(run, member));
    size_t unit = 0;
    while (unit + 1 < KM_COUNT(units) && ms < 2 * units[unit].ms)
        unit++;
    km_buffer_format(out, "%" PRIu64 "%c", ms / units[unit].ms, units[unit].name);
}

static void write_command(const json_t *run, const char *member, km_buffer *out) {
    const json_t *argv = json_object_get(run, member);
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    for (size_t i = 0; i < json_array_size(argv); i++)
        km_buffer_format(&line, "%s%.*s", i > 0 ? " " : "", KM_SLICE_ARGS(text_of(json_array_get(argv, i))));
    km_text_add_printable(out, km_slice_take(km_buffer_slice(&line), MAX_COMMAND_BYTES));
    if (km_buffer_len(&line) == 0 || km_buffer_len(&line) > MAX_COMMAND_BYTES)
        km_buffer_add_text(out, km_buffer_len(&line) == 0 ? "-" : "...");
}

static const struct {
    const char *title, *member;
    cell_writer *write;
} columns[] = {{"RUN", "run", write_text},
               {"USER", "user", write_text},
               {"TASK", "task", write_scope},
               {"KIND", "kind", write_text},
               {"STATE", "state", write_text},
               {"AGE", "age_ms", write_age},
               {"REQUESTS", "requests", write_count},
               {"DENIED", "denied", write_count},
               {"PENDING", "pending", write_count},
               {"COMMAND", "argv", write_command}};

static void print_table(json_t *const *runs, size_t count) {
    enum { COLUMNS = KM_COUNT(columns) };
    KM_AUTO(km_strings_drop) km_strings cells = {0};
    for (size_t i = 0; i < COLUMNS; i++)
        km_strings_add(&cells, km_slice_of(columns[i].title));
    for (size_t i = 0; i < count * COLUMNS; i++) {
        KM_AUTO(km_buffer_drop) km_buffer cell = {0};
        columns[i % COLUMNS].write(runs[i / COLUMNS], columns[i % COLUMNS].member, &cell);
        km_strings_add(&cells, km_buffer_slice(&cell));
    }
    int widths[COLUMNS] = {0};
    for (size_t i = 0; i < cells.count; i++)
        widths[i % COLUMNS] = KM_MAX(widths[i % COLUMNS], (int)strlen(cells.items[i]));
    for (size_t i = 0; i < cells.count; i++)
        if (i % COLUMNS + 1 < COLUMNS)
            printf("%-*s  ", widths[i % COLUMNS], cells.items[i]);
        else
            puts(cells.items[i]);
}

static void print_lines(json_t *const *runs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        json_dumpf(runs[i], stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
    }
}

static int oldest_first(const void *a, const void *b) {
    json_int_t first = json_integer_value(json_object_get(*(json_t *const *)a, "age_ms"));
    json_int_t second = json_integer_value(json_object_get(*(json_t *const *)b, "age_ms"));
    return (first < second) - (first > second);
}

static KM_RESULT list(const km_arguments *arguments, bool *is_whole, km_error *err) {
    if (arguments->operands.count > 0)
        return km_fail(err, KM_E_USAGE, "ps takes only options; see 'keymoat ps --help'");
    KM_AUTO(km_operator_replies_drop) km_operator_replies replies = {0};
    KM_TRY(km_operator_ask(arguments, &(km_operator_request){.op = "ps"}, &replies, err));
    KM_AUTO(km_json_drop) json_t *all = km_operator_gather(&replies, "runs");
    size_t count = json_array_size(all);
    KM_AUTO(km_free_drop) json_t **runs = km_resize(NULL, count + 1, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        runs[i] = json_array_get(all, i);
    qsort(runs, count, sizeof(json_t *), oldest_first);
    (arguments->wants_json ? print_lines : print_table)(runs, count);
    json_int_t more = json_integer_value(json_object_get(json_array_get(replies.granted, 0), "more"));
    if (more > 0)
        km_say("%" JSON_INTEGER_FORMAT " more runs don't fit in one reply", more);
    *is_whole = replies.silent == 0 && more == 0;
    return KM_OK;
}

static int ps(const km_arguments *arguments) {
    bool is_whole = false;
    km_error err;
    if (km_failed(list(arguments, &is_whole, &err)))
        return km_operator_complain(&err);
    return is_whole ? KM_EXIT_YES : KM_EXIT_NO;
}

const km_command km_command_ps = {
    .name = "ps",
    .operands = "",
    .summary = "List the runs that are under way",
    .details =
        "Lists your lone runs, or with --socket your runs on that server; its admins see everybody's.\n"
        "--json prints one object a line, with more members. Exits with 1 if the list is incomplete.\n",
    .takes = KM_TAKES_OPERATOR | KM_TAKES_JSON,
    .usage_status = KM_EXIT_USAGE,
    .run = ps,
};

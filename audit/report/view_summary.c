/* --summary: a table of hosts, and for each secret where it went. */
#include "audit/report/ink.h"
#include "audit/report/tally.h"

enum { MAX_COLUMNS = 10, MAX_CELL_COLUMNS = 40, INDENT = 2, FOLD_INDENT = 4 };

typedef struct {
    const char *title;
    void (*add)(km_buffer *cell, const km_tally_row *row);
    bool is_number;
} column;

static void add_host(km_buffer *cell, const km_tally_row *row) {
    km_ink_use(cell, row->requests.passed + row->connections.passed > 0 ? KM_INK_BOLD : KM_INK_PLAIN);
    if (row->is_overflow)
        km_buffer_add_text(cell, "(all others)");
    else
        km_ink_add_word(cell, row->host);
}

static void add_task(km_buffer *cell, const km_tally_row *row) {
    km_ink_add_word(cell, row->task.len > 0 ? row->task : KM_SLICE("-"));
}

static void add_number(km_buffer *cell, km_ink ink, uint64_t number, void (*add)(km_buffer *, uint64_t)) {
    km_ink_use(cell, number > 0 ? ink : KM_INK_DIM);
    if (number > 0)
        add(cell, number);
    else
        km_buffer_add_byte(cell, '-');
}

static void add_outcomes(km_buffer *cell, km_outcomes outcomes) {
    if (outcomes.passed > 0 || outcomes.stopped == 0)
        add_number(cell, KM_INK_PLAIN, outcomes.passed, km_ink_add_count);
    if (outcomes.stopped == 0)
        return;
    km_buffer_add_text(cell, outcomes.passed > 0 ? " + " : "");
    add_number(cell, KM_INK_BAD, outcomes.stopped, km_ink_add_count);
    km_buffer_add_text(cell, " refused");
}

static void add_requests(km_buffer *cell, const km_tally_row *row) {
    add_outcomes(cell, row->requests);
}

static void add_connections(km_buffer *cell, const km_tally_row *row) {
    add_outcomes(cell, row->connections);
}

static void add_lookups(km_buffer *cell, const km_tally_row *row) {
    add_outcomes(cell, row->lookups);
}

static void add_uses(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_PLAIN, row->requests.passed, km_ink_add_count);
}

static void add_refusals(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_BAD, row->requests.stopped, km_ink_add_count);
}

static void add_sent(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_PLAIN, row->sent, km_ink_add_size);
}

static void add_received(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_PLAIN, row->received, km_ink_add_size);
}

static void add_runs(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_PLAIN, row->runs, km_ink_add_count);
}

static void add_first(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_DIM, row->first_ms, km_ink_add_instant);
}

static void add_last(km_buffer *cell, const km_tally_row *row) {
    add_number(cell, KM_INK_DIM, row->last_ms, km_ink_add_instant);
    if (row->tripwires == 0)
        return;
    km_buffer_add_text(cell, "  ");
    km_ink_add(cell, KM_INK_ALARM, "TRIPWIRE");
}

static const column host_columns[] = {
    {"HOST", add_host, false},      {"REQUESTS", add_requests, true}, {"CONNECTIONS", add_connections, true},
    {"LOOKUPS", add_lookups, true}, {"SENT", add_sent, true},         {"GOT", add_received, true},
    {"RUNS", add_runs, true},       {"LAST (UTC)", add_last, false},  {0}};

static const column use_columns[] = {{"HOST", add_host, false}, {"TASK", add_task, false},
                                     {"USED", add_uses, true},  {"REFUSED", add_refusals, true},
                                     {"SENT", add_sent, true},  {"GOT", add_received, true},
                                     {"RUNS", add_runs, true},  {"FIRST (UTC)", add_first, false},
                                     {"LAST", add_last, false}, {0}};

/* Empties `line`. */
static void print_line(const km_screen *screen, km_buffer *line) {
    km_ink_use(line, KM_INK_PLAIN);
    km_ink_print(screen, km_buffer_slice(line), FOLD_INDENT);
    km_buffer_clear(line);
}

/* Of the row of titles, if `row` is NULL. Returns its width. */
static size_t fill_cell(km_buffer *cell, const column *of, const km_tally_row *row) {
    km_buffer_clear(cell);
    if (row != NULL)
        of->add(cell, row);
    else
        km_ink_add(cell, KM_INK_DIM, of->title);
    km_ink_use(cell, KM_INK_PLAIN);
    return km_ink_width(km_buffer_slice(cell));
}

static void print_table(const km_screen *screen, const column *columns, const km_tally_row *const *rows,
                        size_t count) {
    KM_AUTO(km_buffer_drop) km_buffer cell = {0};
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i <= count; i++)
        for (size_t at = 0; columns[at].title != NULL; at++) {
            size_t width = fill_cell(&cell, &columns[at], i > 0 ? rows[i - 1] : NULL);
            widths[at] = KM_MAX(widths[at], KM_MIN(width, MAX_CELL_COLUMNS));
        }
    for (size_t i = 0; i <= count; i++) {
        for (size_t at = 0, owed = 0; columns[at].title != NULL; at++) {
            size_t width = fill_cell(&cell, &columns[at], i > 0 ? rows[i - 1] : NULL);
            size_t padding = widths[at] - KM_MIN(width, widths[at]);
            km_buffer_format(&line, "%*s", (int)(owed + INDENT + (columns[at].is_number ? padding : 0)), "");
            km_buffer_add(&line, km_buffer_slice(&cell));
            owed = columns[at].is_number ? 0 : padding;
        }
        print_line(screen, &line);
    }
}

static void add_names(km_buffer *line, const char *title, const km_latest_names *latest) {
    if (latest->count == 0)
        return;
    km_buffer_format(line, "\n%s%s:", latest->is_partial ? "latest " : "", title);
    for (size_t i = 0; i < latest->count; i++) {
        km_buffer_add_byte(line, ' ');
        km_ink_add_word(line, latest->names[i]);
    }
}

static void print_secret(const km_screen *screen, const km_tally_row *secret) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_ink_add(&line, KM_INK_BOLD, "Secret ");
    km_ink_use(&line, KM_INK_KEY);
    if (secret->is_overflow)
        km_buffer_add_text(&line, "(all others)");
    else
        km_ink_add_word(&line, secret->secret);
    km_ink_add(&line, KM_INK_PLAIN, secret->requests.passed > 0 ? ": used in " : ": not used");
    if (secret->requests.passed > 0) {
        km_ink_add_many(&line, secret->requests.passed, "request");
        km_buffer_add_text(&line, " of ");
        km_ink_add_many(&line, secret->runs, "run");
        km_buffer_add_text(&line, ", ");
        km_ink_add_span(&line, secret->first_ms, secret->last_ms);
    }
    if (secret->tripwires > 0) {
        km_buffer_add_text(&line, "; ");
        km_ink_use(&line, KM_INK_BAD);
        km_ink_add_many(&line, secret->tripwires, "tripwire");
    }
    km_ink_use(&line, KM_INK_DIM);
    add_names(&line, "fingerprints", &secret->fingerprints);
    add_names(&line, "runs", &secret->latest_runs);
    km_ink_use(&line, KM_INK_PLAIN);
    km_ink_print(screen, km_buffer_slice(&line), INDENT);
}

static void print_words(const km_screen *screen, km_ink ink, const char *words) {
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_ink_add(&line, ink, words);
    print_line(screen, &line);
}

static bool overflows(const km_tally_row *const *rows, size_t count) {
    return count > 0 && rows[count - 1]->is_overflow;
}

static void print(const km_screen *screen, km_tally *tally) {
    size_t host_count = 0, secret_count = 0, use_count = 0, use = 0;
    const km_tally_row *const *hosts = km_tally_rows(tally, KM_BY_HOST, &host_count);
    const km_tally_row *const *secrets = km_tally_rows(tally, KM_BY_SECRET, &secret_count);
    const km_tally_row *const *uses = km_tally_rows(tally, KM_BY_USE, &use_count);
    if (host_count > 0) {
        print_words(screen, KM_INK_BOLD, "Hosts");
        print_table(screen, host_columns, hosts, host_count);
    }
    for (size_t i = 0; i < secret_count; i++) {
        fputs(host_count + i > 0 ? "\n" : "", screen->out);
        print_secret(screen, secrets[i]);
        size_t first = use;
        while (use < use_count && !uses[use]->is_overflow &&
               km_slice_eq(uses[use]->secret, secrets[i]->secret))
            use++;
        if (use > first)
            print_table(screen, use_columns, uses + first, use - first);
    }
    if (use < use_count) {
        fputc('\n', screen->out);
        print_words(screen, KM_INK_BOLD, "Other uses of secrets");
        print_table(screen, use_columns, uses + use, use_count - use);
    }
    if (overflows(hosts, host_count) || overflows(secrets, secret_count) || overflows(uses, use_count))
        print_words(
            screen, KM_INK_WARY,
            "There were too many names to list: (all others) has the rest, and may have part of a listed "
            "one's counts. A filter narrows it.");
    if (km_tally_lost_runs(tally))
        print_words(
            screen, KM_INK_WARY,
            "Too many runs were unfinished at once: some may be counted twice, or lack fingerprints.");
}

km_view *km_view_summary(const km_screen *screen) {
    return km_view_of_tally(screen, print);
}

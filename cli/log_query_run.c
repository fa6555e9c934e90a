/* Reads a query's logs, follows them, and says what was covered. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio_ext.h>
#include <unistd.h>

#include "audit/progress.h"
#include "audit/report/ink.h"
#include "base/text.h"
#include "cli/log_query.h"

enum { POLL_MS = 200 };

typedef struct {
    const km_log_query *query;
    km_search search;
    km_latest latest;
} reading;

/* Waits up to so long for `fd`, which may be -1, or for standard output to lose its reader. */
static bool awaits(int fd, int ms) {
    struct pollfd watched[] = {{.fd = STDOUT_FILENO}, {.fd = fd, .events = POLLIN}};
    return poll(watched, KM_COUNT(watched), ms) > 0;
}

static bool has_lost_reader(void) {
    return awaits(-1, 0);
}

static bool can_write(void) {
    return !ferror(stdout) && !has_lost_reader();
}

static void put_out(km_view *view) {
    if (view->pause != NULL)
        view->pause(view);
    fflush(stdout);
}

static bool may_read(void *user, int fd) {
    const reading *self = user;
    if (self->query->follows && !awaits(fd, 0)) {
        km_progress_end();
        put_out(self->search.view);
    }
    while (!ferror(stdout) && !awaits(fd, -1) && errno == EINTR)
        continue;
    return can_write();
}

static void take_for_latest(void *user, km_log_reader *reader, const char *path, km_log_entry *entry) {
    (void)path;
    km_latest_take(&((reading *)user)->latest, reader, entry);
}

static void take_latest_run(void *user, km_log_reader *reader, const char *path, km_log_entry *entry) {
    reading *self = user;
    km_slice run = km_buffer_slice(&self->latest.run);
    self->search.filter =
        (km_filter){.run = run, .is_run_whole = true, .since_ms = run.len > 0 ? 0 : UINT64_MAX};
    km_search_take(&self->search, reader, path, entry);
}

static void take(void *user, km_log_reader *reader, const char *path, km_log_entry *entry) {
    reading *self = user;
    self->search.filter = self->query->filter;
    km_search_take(&self->search, reader, path, entry);
}

/* Whoever follows gets all that is written after the latest run has been found. */
static void read_on(reading *self) {
    const km_log_query *query = self->query;
    km_entry_taker *take_new = query->wants_latest && !query->follows ? take_latest_run : take;
    km_shelf_read(query->shelf,
                  &(km_shelf_reader){take_new, take_latest_run, may_read, self, query->follows});
}

static void read_history(reading *self) {
    const km_log_query *query = self->query;
    km_shelf_facts facts = km_shelf_describe(query->shelf);
    uint64_t bytes = facts.has_pipe ? 0 : facts.bytes;
    if (query->wants_latest) {
        km_progress_begin("Finding the latest run", bytes);
        km_shelf_read(query->shelf,
                      &(km_shelf_reader){take_for_latest, NULL, may_read, self, query->follows});
        km_shelf_rewind(query->shelf);
    }
    km_progress_begin("Reading", bytes);
    read_on(self);
    km_progress_end();
}

static void follow(reading *self) {
    while (!awaits(-1, POLL_MS) && can_write()) {
        km_shelf_scan(self->query->shelf);
        read_on(self);
        put_out(self->search.view);
    }
}

static void say_coverage(const reading *self) {
    const km_coverage *coverage = &self->search.coverage;
    km_shelf_facts facts = km_shelf_describe(self->query->shelf);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (coverage->matches == 0) {
        km_buffer_add_text(&text, self->query->wants_latest ? "no run among " : "no match among ");
    } else {
        km_buffer_add_text(&text, self->query->wants_latest ? "the latest run has " : "found ");
        km_ink_add_count(&text, coverage->matches);
        km_buffer_add_text(&text, " of ");
    }
    km_ink_add_many(&text, coverage->records, "record");
    km_buffer_add_text(&text, " in ");
    km_ink_add_many(&text, facts.files, "file");
    if (self->query->place != NULL)
        km_buffer_format(&text, " of %s", self->query->place);
    if (coverage->records > 0) {
        km_buffer_add_text(&text, ", spanning ");
        km_ink_add_span(&text, coverage->first_ms, coverage->last_ms);
    }
    if (self->query->filter.since_ms > 0) {
        km_buffer_add_text(&text, "; searched from ");
        km_ink_add_instant(&text, self->query->filter.since_ms);
    }
    if (coverage->damaged > 0) {
        km_buffer_add_text(&text, "; ");
        km_ink_add_many(&text, coverage->damaged, "damaged line");
        km_buffer_add_text(&text, " left out");
    }
    km_say("%s", km_buffer_text(&text));
}

static void say_what_was_forgotten(uint64_t passages) {
    KM_AUTO(km_buffer_drop) km_buffer count = {0};
    km_ink_add_count(&count, passages);
    if (passages > 0)
        km_say("too many requests were open at once: %s were not tied to their responses, which may be "
               "missing; a "
               "narrower filter helps",
               km_buffer_text(&count));
}

int km_log_query_run(km_log_query *query, km_view *view) {
    signal(SIGPIPE, SIG_IGN);
    reading self = {.query = query, .search = {.filter = query->filter, .view = view, .complaints = stderr}};
    km_search_begin(&self.search);
    read_history(&self);
    if (query->follows && km_shelf_describe(query->shelf).can_grow) {
        put_out(view);
        if (can_write())
            say_coverage(&self);
        follow(&self);
    }
    km_shelf_facts facts = km_shelf_describe(query->shelf);
    self.search.coverage.files = facts.files;
    km_search_finish(&self.search);
    km_latest_drop(&self.latest);
    fflush(stdout);
    bool has_answered = self.search.coverage.matches > 0;
    if (has_lost_reader()) { /* as under `| head`, which has all that it wanted */
        __fpurge(stdout);
        clearerr(stdout);
        has_answered = has_answered || query->follows;
    } else if (!ferror(stdout)) {
        say_coverage(&self);
        say_what_was_forgotten(self.search.coverage.forgotten);
    }
    return facts.has_failures ? KM_EXIT_USAGE : has_answered ? KM_EXIT_YES : KM_EXIT_NO;
}

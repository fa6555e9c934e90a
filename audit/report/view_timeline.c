/* The timeline. Its latest lines are held back, so that a response can join its request, and a request can
 * stand for the lookup and the connection that led to it. */
#include <stdlib.h>

#include "audit/report/instant.h"
#include "audit/report/phrases.h"
#include "base/memory.h"

enum {
    HELD_LINES = 256,
    SHORT_RUN_BYTES = 8,
    CLOCK_COLUMNS = 14,
    MAX_PRELUDE_BYTES = 512,
    REPEAT_MS = 10000
};

typedef struct {
    uint64_t time_ms, repeats;
    km_buffer run, text;
    uint64_t passage;  /* whose ending may join it, or 0 */
    km_buffer prelude; /* for a lookup or a connection: what a later record must share to stand for it */
    uint64_t conn;
    bool is_folded;
} line;

typedef struct {
    km_view view;
    km_screen screen;
    line held[HELD_LINES + 1]; /* a ring, with room for the line that is being made */
    size_t first, count;
    uint64_t day; /* of the last line that was put out, from 1 */
    uint64_t folded;
    km_buffer scratch;
} timeline;

/* 0 is the oldest. */
static line *held_line(timeline *self, size_t index) {
    return &self->held[(self->first + index) % KM_COUNT(self->held)];
}

static void print_scratch(timeline *self, size_t indent) {
    km_ink_use(&self->scratch, KM_INK_PLAIN);
    km_ink_print(&self->screen, km_buffer_slice(&self->scratch), indent);
    km_buffer_clear(&self->scratch);
}

static void print_line(timeline *self, const line *each) {
    km_buffer *out = &self->scratch;
    km_instant_text time = km_instant_format(each->time_ms);
    km_buffer_clear(out);
    if (self->day != each->time_ms / KM_DAY_MS + 1) {
        self->day = each->time_ms / KM_DAY_MS + 1;
        km_ink_add(out, KM_INK_BOLD, time.date);
        km_ink_add(out, KM_INK_DIM, " UTC");
        print_scratch(self, 0);
    }
    km_ink_use(out, KM_INK_DIM);
    km_buffer_format(out, "%s.%03u  ", time.clock, time.ms);
    size_t indent = CLOCK_COLUMNS + KM_PHRASE_INDENT;
    if (!self->screen.is_one_run) {
        km_slice run = km_slice_take(km_buffer_slice(&each->run), SHORT_RUN_BYTES);
        km_ink_add_word(out, run);
        km_buffer_format(out, "%*s", (int)(SHORT_RUN_BYTES - run.len + 2), "");
        indent += SHORT_RUN_BYTES + 2;
    }
    km_buffer_add(out, km_buffer_slice(&each->text));
    if (each->repeats > 0) {
        km_ink_add(out, KM_INK_PLAIN, "  (");
        km_ink_add_many(out, each->repeats + 1, "time");
        km_buffer_add_byte(out, ')');
    }
    print_scratch(self, indent);
}

static void put_out(timeline *self, size_t keep) {
    for (; self->count > keep; self->count--, self->first++)
        if (!held_line(self, 0)->is_folded)
            print_line(self, held_line(self, 0));
}

static bool is_routine(const km_event *event) {
    if (km_event_field(event, "lost") != NULL)
        return false;
    if (km_slice_is(event->kind, "dns") || km_slice_is(event->kind, "judge"))
        return km_slice_is(event->decision, "allow");
    if (km_slice_is(event->kind, "syscall"))
        return json_is_true(km_event_field(event, "probe"));
    return km_slice_is(event->kind, "usage") || km_slice_is(event->kind, "checkpoint");
}

static bool joins_its_beginning(timeline *self, const km_event *event) {
    if (!event->is_sequel || !km_phrase_is_ending(event) || km_event_field(event, "lost") != NULL)
        return false;
    for (size_t i = self->count; i-- > 0;)
        if (held_line(self, i)->passage == event->passage->number) {
            km_phrase_add_ending(&held_line(self, i)->text, event);
            return true;
        }
    return false;
}

/* A request stands for its connection, if that was allowed or got the same refusal; either stands for a
 * lookup that got the same refusal. */
static void fold_preludes(timeline *self, const km_event *event) {
    bool is_request = km_slice_is(event->kind, "request");
    uint64_t conn = km_event_count(event, "conn");
    KM_AUTO(km_buffer_drop) km_buffer own = {0};
    km_buffer_add(&own, km_event_text(event, "code"));
    km_buffer_add_byte(&own, ' ');
    km_buffer_add(&own, event->host);
    for (size_t i = 0; i < self->count; i++) {
        line *each = held_line(self, i);
        if (km_buffer_len(&each->prelude) == 0 || (each->conn != 0 && (!is_request || each->conn != conn)) ||
            each->is_folded || !km_slice_eq(km_buffer_slice(&each->run), event->run))
            continue;
        km_slice prelude = km_buffer_slice(&each->prelude);
        each->is_folded =
            km_slice_eq(prelude, km_buffer_slice(&own)) ||
            (km_slice_is(km_slice_cut(&prelude, ' '), "allowed") && km_slice_eq(prelude, event->host));
        self->folded += each->is_folded ? each->repeats + 1 : 0;
    }
}

static void note_prelude(line *next, const km_event *event) {
    km_slice code = km_event_text(event, "code");
    bool is_connection = km_slice_is(event->kind, "connect") && km_event_count(event, "conn") > 0;
    km_buffer_clear(&next->prelude);
    next->conn = is_connection ? km_event_count(event, "conn") : 0;
    if ((!is_connection && !km_slice_is(event->kind, "dns")) || km_event_field(event, "lost") != NULL ||
        code.len + event->host.len > MAX_PRELUDE_BYTES)
        return;
    km_buffer_add(&next->prelude, code);
    km_buffer_add_byte(&next->prelude, ' ');
    km_buffer_add(&next->prelude, event->host);
}

static bool repeats(const line *last, const line *next) {
    return !last->is_folded && last->passage + next->passage + last->conn + next->conn == 0 &&
           next->time_ms - last->time_ms < REPEAT_MS &&
           km_slice_eq(km_buffer_slice(&last->run), km_buffer_slice(&next->run)) &&
           km_slice_eq(km_buffer_slice(&last->text), km_buffer_slice(&next->text));
}

static void add_line(timeline *self, const km_event *event) {
    line *next = held_line(self, self->count);
    bool awaits_ending =
        event->passage != NULL && !event->passage->is_over && km_slice_is(event->decision, "allow");
    next->time_ms = event->time_ms;
    next->passage = awaits_ending ? event->passage->number : 0;
    next->repeats = 0;
    next->is_folded = false;
    km_buffer_clear(&next->run);
    km_buffer_add(&next->run, event->run);
    km_buffer_clear(&next->text);
    km_phrase_add(&next->text, event);
    note_prelude(next, event);
    size_t shown = self->count;
    while (shown > 0 && held_line(self, shown - 1)->is_folded)
        shown--;
    if (shown > 0 && repeats(held_line(self, shown - 1), next))
        held_line(self, shown - 1)->repeats++;
    else
        self->count++;
    put_out(self, HELD_LINES);
}

static void show(km_view *view, const km_event *event) {
    timeline *self = KM_OWNER(view, timeline, view);
    if (is_routine(event)) {
        self->folded++;
        return;
    }
    if (joins_its_beginning(self, event))
        return;
    if (km_slice_is(event->kind, "request") || km_slice_is(event->kind, "connect"))
        fold_preludes(self, event);
    add_line(self, event);
}

static void on_pause(km_view *view) {
    put_out(KM_OWNER(view, timeline, view), 0);
}

static void finish(km_view *view, const km_coverage *coverage) {
    (void)coverage;
    timeline *self = KM_OWNER(view, timeline, view);
    put_out(self, 0);
    if (self->folded > 0) {
        km_ink_use(&self->scratch, KM_INK_DIM);
        km_ink_add_many(&self->scratch, self->folded, "routine record");
        km_buffer_add_text(&self->scratch, " not shown; --json has them all");
        print_scratch(self, 0);
    }
    for (size_t i = 0; i < KM_COUNT(self->held); i++) {
        km_buffer_drop(&self->held[i].run);
        km_buffer_drop(&self->held[i].text);
        km_buffer_drop(&self->held[i].prelude);
    }
    km_buffer_drop(&self->scratch);
    free(self);
}

km_view *km_view_timeline(const km_screen *screen) {
    timeline *self = KM_NEW(timeline);
    self->view = (km_view){.show = show, .pause = on_pause, .finish = finish};
    self->screen = *screen;
    return &self->view;
}

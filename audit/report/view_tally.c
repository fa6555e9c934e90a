/* What the summaries share: they tally, and print at the end. */
#include <stdlib.h>

#include "audit/report/tally.h"
#include "base/memory.h"

typedef struct {
    km_view view;
    km_screen screen;
    km_tally *tally;
    void (*print)(const km_screen *screen, km_tally *tally);
} tally_view;

static void show(km_view *view, const km_event *event) {
    km_tally_show(KM_OWNER(view, tally_view, view)->tally, event);
}

static void note_milestone(km_view *view, const km_event *event) {
    km_tally_note_milestone(KM_OWNER(view, tally_view, view)->tally, event);
}

static void settle(km_view *view, const km_passage *passage) {
    km_tally_settle(KM_OWNER(view, tally_view, view)->tally, passage);
}

static void finish(km_view *view, const km_coverage *coverage) {
    (void)coverage;
    tally_view *self = KM_OWNER(view, tally_view, view);
    self->print(&self->screen, self->tally);
    km_tally_free(self->tally);
    free(self);
}

km_view *km_view_of_tally(const km_screen *screen, void (*print)(const km_screen *screen, km_tally *tally)) {
    tally_view *self = KM_NEW(tally_view);
    *self = (tally_view){
        .view = {.show = show, .note_milestone = note_milestone, .settle = settle, .finish = finish},
        .screen = *screen,
        .tally = km_tally_new(screen->secret),
        .print = print};
    return &self->view;
}

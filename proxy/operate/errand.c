#include "proxy/operate/errand.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/house.h"

km_errand *km_errand_new(km_worker *worker, const km_caller *caller, const char *op, const json_t *request) {
    km_errand *errand = KM_NEW(km_errand);
    *errand = (km_errand){.worker = worker,
                          .caller = *caller,
                          .op = op,
                          .request = km_must(json_deep_copy(request)),
                          .reply = km_must(json_object())};
    km_fleet_hold(worker->fleet);
    return errand;
}

static void on_visit(km_round *round, km_worker *worker) {
    km_errand *errand = KM_OWNER(round, km_errand, round);
    errand->visit(errand, worker);
}

static void on_toured(km_round *round) {
    km_errand *errand = KM_OWNER(round, km_errand, round);
    errand->then(errand);
}

void km_errand_tour(km_errand *errand, void (*visit)(km_errand *errand, km_worker *worker),
                    km_errand_step *then) {
    errand->visit = visit;
    errand->then = then;
    errand->round = (km_round){.visit = on_visit, .done = on_toured};
    km_round_start(&errand->round, errand->worker);
}

void km_errand_finish(km_errand *errand) {
    km_worker *worker = errand->worker;
    if (errand->failure.code == KM_E_CALLER_NOT_ALLOWED)
        km_house_note_refusal(worker, &errand->caller, errand->op,
                              json_string_value(json_object_get(errand->request, "task")), &errand->failure);
    if (errand->on_finished != NULL)
        errand->on_finished(errand->owner, errand);
    json_decref(errand->request);
    json_decref(errand->reply);
    free(errand->state);
    free(errand);
    km_fleet_let_go(worker->fleet);
}

static void on_home(km_letter *letter, km_worker *worker) {
    (void)worker;
    km_errand_finish(KM_OWNER(letter, km_errand, round.letter));
}

void km_errand_send_home(km_errand *errand) {
    errand->round.letter.open = on_home;
    km_worker_post(errand->worker, &errand->round.letter);
}

#include <stdlib.h>
#include <utlist.h>

#include "base/exit_status.h"
#include "base/text.h"
#include "proxy/admission.h"
#include "proxy/gateway/bearer_state.h"
#include "proxy/gateway/lobby.h"
#include "rules/unlaunched.h"

enum {
    CLOCK_CHECK_MS = 60000, /* the clock may be set, or the machine sleep */
    /* A client that keeps trying must not keep a failing source's command running. */
    FREE_FAILURES = 3,
    FAILURE_PAUSE_MS = 1000,
};

static KM_RESULT check_scope(const km_worker *worker, const km_token *token, const km_task **task,
                             km_error *err) {
    km_caller issuer = km_caller_of(token->issuer, worker->edition);
    KM_TRY(km_check_user(worker, &issuer, token->task, err));
    KM_TRY(km_policy_scope(worker->edition->policy, token->task, token->tool[0] != '\0' ? token->tool : NULL,
                           task, err));
    return km_task_check_unlaunched(*task, "a token", NULL, err);
}

KM_RESULT km_token_check(const km_worker *worker, km_slice text, const km_task **task, km_error *err) {
    KM_AUTO(km_token_drop) km_token token = {0};
    KM_TRY(km_token_open(worker->edition->token_keys, text, &token, err));
    km_token_id id = km_token_id_of(&token);
    if (km_token_now_ms() >= token.expires_ms) {
        KM_AUTO(km_free_drop) char *when = km_token_expiry_text(&token);
        return km_fail(err, KM_E_TOKEN_EXPIRED, "token %s expired at %s", id.text, when);
    }
    if (km_strings_has(&worker->edition->policy->revoked, id.text))
        return km_fail(err, KM_E_TOKEN_REVOKED, "token %s is revoked", id.text);
    if (km_failed(check_scope(worker, &token, task, err)))
        return km_fail(err, KM_E_TOKEN_REVOKED, "token %s is void: %s", id.text, err->reason);
    return KM_OK;
}

static km_visit *take_waiting(km_bearer *bearer, km_visit *visit) {
    DL_DELETE(bearer->waiting, visit);
    bearer->waiting_count--;
    return visit;
}

static km_visit *next_waiting(km_bearer *bearer) {
    return take_waiting(bearer, bearer->waiting);
}

static void turn_all_away(km_bearer *bearer, const km_error *why) {
    while (bearer->waiting != NULL)
        km_lobby_turn_away(next_waiting(bearer), why);
}

static uint64_t now_ms(const km_bearer *bearer) {
    return km_loop_now_ms(&bearer->resident.worker->loop);
}

void km_bearer_fail(km_bearer *bearer, const km_error *why) {
    if (bearer->failure_count++ == 0)
        km_say("token %s: %s", km_token_id_of(&bearer->token).text, why->reason);
    bearer->failure = *why;
    bearer->failed_ms = now_ms(bearer);
    turn_all_away(bearer, why);
}

void km_bearer_bar(km_bearer *bearer, const char *cause, const char *message) {
    km_error_set(&bearer->bar, KM_E_TOKEN_REVOKED, "the run of token %s was ended: %s",
                 km_token_id_of(&bearer->token).text, message);
    km_tenures_end(bearer, cause, KM_EXIT_CAPPED);
}

static KM_RESULT check_standing(const km_bearer *bearer, const km_task **task, km_error *err) {
    KM_TRY(km_token_check(bearer->resident.worker, km_buffer_slice(&bearer->text), task, err));
    if (bearer->is_over)
        return km_fail(err, KM_E_TOKEN_EXPIRED, "the token has expired");
    if (bearer->bar.code != KM_E_NONE)
        *err = bearer->bar;
    else if (bearer->failure_count >= FREE_FAILURES && now_ms(bearer) - bearer->failed_ms < FAILURE_PAUSE_MS)
        *err = bearer->failure;
    else
        return KM_OK;
    return (km_status){err->code};
}

/* The latest go first. */
static void thin_out_waiting(km_bearer *bearer) {
    km_error why;
    km_error_set(&why, KM_E_RATE_LIMITED, "too many connections are waiting for this token's keys");
    while (bearer->waiting != NULL && !km_tenure_may_keep_waiting(bearer->current, bearer->waiting_count))
        km_lobby_turn_away(take_waiting(bearer, bearer->waiting->prev), &why);
}

static void admit_waiting(km_bearer *bearer) {
    const km_task *task = NULL;
    km_error err;
    if (km_failed(check_standing(bearer, &task, &err))) {
        turn_all_away(bearer, &err);
        return;
    }
    km_tenures_look(bearer);
    if (bearer->current == NULL)
        km_tenure_open(bearer, task);
    if (bearer->current != NULL && !km_tenure_is_open(bearer->current))
        thin_out_waiting(bearer);
    while (bearer->waiting != NULL && bearer->current != NULL && km_tenure_is_open(bearer->current))
        km_tenure_admit(bearer->current, next_waiting(bearer));
}

static void on_stirred(km_job *job) {
    km_bearer *bearer = KM_OWNER(job, km_bearer, admit_job);
    km_worker *worker = bearer->resident.worker;
    while (worker->is_closing && bearer->waiting != NULL)
        km_visit_free(next_waiting(bearer));
    if (bearer->waiting != NULL)
        admit_waiting(bearer);
    if (!bearer->is_over || bearer->tenures != NULL)
        return;
    HASH_DELETE(hh, worker->bearers, bearer);
    km_timer_free(bearer->expiry);
    km_buffer_drop(&bearer->text);
    km_token_drop(&bearer->token);
    km_resident_leave(&bearer->resident);
    free(bearer);
}

void km_bearer_stir(km_bearer *bearer) {
    km_defer(&bearer->resident.worker->loop, KM_PHASE_WORK, &bearer->admit_job);
}

static void retire(km_bearer *bearer, const char *cause) {
    bearer->is_over = true;
    km_tenures_end(bearer, cause, -1);
    km_bearer_stir(bearer);
}

static void watch_expiry(void *owner) {
    km_bearer *bearer = owner;
    uint64_t now = km_token_now_ms();
    if (now < bearer->token.expires_ms)
        km_timer_start(bearer->expiry, KM_MIN(bearer->token.expires_ms - now, CLOCK_CHECK_MS));
    else
        retire(bearer, "expired");
}

static void on_drain(km_resident *resident) {
    km_tenures_look(KM_OWNER(resident, km_bearer, resident));
}

static void on_evict(km_resident *resident) {
    retire(KM_OWNER(resident, km_bearer, resident), "shutdown");
}

static km_bearer *bearer_of(const km_visit *visit, km_worker *worker) {
    km_slice text = km_buffer_slice(&visit->text);
    km_bearer *bearer = NULL;
    HASH_FIND(hh, worker->bearers, text.ptr, text.len, bearer);
    if (bearer != NULL)
        return bearer;
    bearer = KM_NEW(km_bearer);
    *bearer = (km_bearer){.resident = {.on_drain = on_drain, .on_evict = on_evict},
                          .text.is_sensitive = true,
                          .token = visit->token,
                          .expiry = km_timer_new(&worker->loop, watch_expiry, bearer),
                          .admit_job.run = on_stirred};
    bearer->token.shapes = (km_buffer){0};
    km_buffer_add(&bearer->token.shapes, km_buffer_slice(&visit->token.shapes));
    km_buffer_add(&bearer->text, text);
    HASH_ADD_KEYPTR(hh, worker->bearers, bearer->text.data, text.len, bearer);
    km_resident_move_in(&bearer->resident, worker);
    watch_expiry(bearer);
    return bearer;
}

static void on_arrival(km_letter *letter, km_worker *worker) {
    km_visit *visit = KM_OWNER(letter, km_visit, letter);
    km_bearer *bearer = bearer_of(visit, worker);
    DL_APPEND(bearer->waiting, visit);
    bearer->waiting_count++;
    km_bearer_stir(bearer);
}

void km_bearer_send(km_visit *visit) {
    const unsigned char *id = visit->token.id;
    visit->letter.open = on_arrival;
    km_worker_post(visit->fleet->workers[(size_t)(id[0] << 8 | id[1]) % visit->fleet->count], &visit->letter);
}

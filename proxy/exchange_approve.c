/* The stages that hold an escalated request until a person has seen it, whole, and answered. */
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "proxy/exchange_state.h"
#include "proxy/held_body.h"

enum { SILENCE_MS = 30000 };
#define HASHED_A_TURN KM_MIB(1)

/* A body, from when it is wanted until it is shown. */
typedef struct km_showing {
    km_timer *deadline;
    uint64_t end_ms; /* by which even a busy one must be whole */
    EVP_MD_CTX *hash;
    bool has_hash_failed;
    size_t hashed;
} km_showing;

static void end_showing(km_exchange *exchange) {
    km_showing *showing = exchange->showing;
    if (showing == NULL)
        return;
    km_timer_free(showing->deadline);
    EVP_MD_CTX_free(showing->hash);
    free(showing);
    exchange->showing = NULL;
}

void km_exchange_abandon_approval(km_exchange *exchange, const char *why) {
    end_showing(exchange);
    km_approval_abandon(&exchange->approval, why);
}

static km_asker asker_of(km_exchange *exchange) {
    const km_client *client = exchange->client;
    return (km_asker){.run = exchange->run,
                      .verdict = &exchange->verdict,
                      .receipt = &exchange->receipt,
                      .process = &client->process,
                      .conn = client->id,
                      .req = exchange->id,
                      .stream = client->is_http2 ? NULL : client->stream}; /* HTTP/2 never stops listening */
}

static km_matter matter_of(const km_exchange *exchange) {
    return km_matter_of_request(exchange->run, &exchange->facts, exchange->request, &exchange->swap);
}

km_flow km_stage_foresee_approval(km_exchange *exchange) {
    if (exchange->verdict.decision != KM_ESCALATE)
        return KM_FLOW_NEXT;
    if (km_route_foresee(&exchange->route) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    KM_AUTO(km_matter_drop) km_matter matter = matter_of(exchange);
    km_asker asker = asker_of(exchange);
    km_approval_foresee(&exchange->approval, &asker, &matter);
    return km_exchange_verdict_flow(exchange);
}

static void on_body_late(void *owner) {
    km_exchange_refuse(owner, &(km_error){KM_E_APPROVAL_TIMEOUT,
                                          "this needs approval, which only a whole request can get, and its "
                                          "body did not end; a stream needs an 'allow' rule"});
}

static void on_body_piece(void *user, km_slice data) {
    (void)data;
    const km_exchange *exchange = user;
    const km_showing *showing = exchange->showing;
    uint64_t now_ms = km_loop_now_ms(&exchange->run->worker->loop);
    if (showing != NULL)
        km_timer_start(showing->deadline,
                       KM_MIN(SILENCE_MS, showing->end_ms - KM_MIN(now_ms, showing->end_ms)));
}

static void on_body_whole(void *user, km_slice body) {
    (void)body;
    km_exchange *exchange = user;
    if (exchange->showing != NULL)
        km_exchange_advance(exchange);
}

static km_showing *begin_showing(km_exchange *exchange) {
    km_loop *loop = &exchange->run->worker->loop;
    km_showing *showing = KM_NEW(km_showing);
    showing->deadline = km_timer_new(loop, on_body_late, exchange);
    showing->end_ms = km_loop_now_ms(loop) + KM_MAX(SILENCE_MS, exchange->run->task->approval_timeout_ms);
    showing->hash = km_must(EVP_MD_CTX_new());
    showing->has_hash_failed = !EVP_DigestInit_ex(showing->hash, EVP_sha256(), NULL);
    return showing;
}

static km_flow gather_body(km_exchange *exchange) {
    km_error err;
    if (km_failed(km_body_hold(&exchange->client_leg, exchange->request, &exchange->run->share, on_body_whole,
                               &err)))
        return km_refuse(exchange, err.code, "%s", err.reason);
    km_body_watch(exchange->client_leg, on_body_piece);
    km_timer_start(exchange->showing->deadline, SILENCE_MS);
    return KM_FLOW_WAIT;
}

/* A piece in each turn, since other runs share the worker. */
static km_flow hash_body(km_exchange *exchange, km_slice body, km_buffer *hex) {
    km_showing *showing = exchange->showing;
    km_slice piece = km_slice_take(km_slice_skip(body, showing->hashed), HASHED_A_TURN);
    km_timer_stop(showing->deadline);
    showing->has_hash_failed =
        showing->has_hash_failed || !EVP_DigestUpdate(showing->hash, piece.ptr, piece.len);
    showing->hashed += piece.len;
    if (showing->hashed < body.len) {
        km_defer_to_next_turn(&exchange->run->worker->loop, &exchange->receipt.job);
        return KM_FLOW_WAIT;
    }
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (showing->has_hash_failed || !EVP_DigestFinal_ex(showing->hash, digest, NULL))
        return km_refuse(exchange, KM_E_AUDIT_UNAVAILABLE, "OpenSSL has no SHA-256");
    km_text_add_hex(hex, (km_slice){(const char *)digest, sizeof digest});
    end_showing(exchange);
    return KM_FLOW_NEXT;
}

/* It may be held already, for its signature's sake. */
static km_flow ready_body(km_exchange *exchange, km_slice *body, km_buffer *sha256) {
    if (exchange->showing == NULL)
        exchange->showing = begin_showing(exchange);
    return km_body_is_held(exchange->client_leg, body) ? hash_body(exchange, *body, sha256)
                                                       : gather_body(exchange);
}

km_flow km_stage_seek_approval(km_exchange *exchange) {
    if (exchange->verdict.decision != KM_ESCALATE)
        return KM_FLOW_NEXT;
    const km_head *request = exchange->request;
    km_slice body = {0};
    KM_AUTO(km_buffer_drop) km_buffer sha256 = {0};
    km_flow flow = request->has_body ? ready_body(exchange, &body, &sha256) : KM_FLOW_NEXT;
    if (flow == KM_FLOW_NEXT)
        flow = km_exchange_foresee_spending(exchange, body.len);
    if (flow != KM_FLOW_NEXT)
        return flow;
    KM_AUTO(km_matter_drop) km_matter matter = matter_of(exchange);
    if (request->has_body)
        km_matter_add_body(&matter, body, km_buffer_slice(&sha256));
    km_asker asker = asker_of(exchange);
    km_approval_seek(&exchange->approval, &asker, &matter);
    return km_exchange_verdict_flow(exchange);
}

km_flow km_stage_await_approval(km_exchange *exchange) {
    if (!exchange->approval.was_asked)
        return KM_FLOW_NEXT;
    km_flow flow = exchange->verdict.decision == KM_ESCALATE ? KM_FLOW_WAIT : km_stage_await_record(exchange);
    if (flow != KM_FLOW_NEXT)
        return flow;
    if (exchange->verdict.decision == KM_ALLOW) {
        /* A key that was read during the wait may have been replaced since. */
        exchange->started_ms = km_loop_now_ms(&exchange->run->worker->loop);
        return km_stage_spend(exchange);
    }
    /* The refusal has its `approval` record, and needs no other. */
    if (km_approval_was_refused(&exchange->verdict))
        km_exchange_count_denial(exchange);
    km_stage_answer_refusal(exchange);
    return KM_FLOW_WAIT; /* the exchange is over */
}

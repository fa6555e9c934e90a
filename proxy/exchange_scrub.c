/* Has the responses of a secret's hosts scrubbed, and raises the alert when a key comes back. */
#include "base/memory.h"
#include "proxy/exchange_state.h"
#include "proxy/record.h"
#include "rules/host_pattern.h"

/* A response may hold a key a million times. Its record counts them all. */
enum { ALERT_PAUSE_MS = 1000 };

/* Made when they are first needed, and again after a key has rotated. */
static const km_needles *needles_of_run(void *owner) {
    km_run *run = ((km_exchange *)owner)->run;
    const km_keyring *keyring = &run->keyring;
    if (run->needles != NULL && run->needles_version == keyring->version)
        return run->needles;
    km_needles_free(run->needles);
    run->needles = km_needles_new();
    run->needles_version = keyring->version;
    for (size_t i = 0; i < keyring->concealed_count; i++) {
        const km_concealed *value = &keyring->concealed[i];
        if (!value->spec->skips_scrubbing)
            km_needles_add(run->needles, value->key->name, value->real, value->fake);
    }
    km_needles_seal(run->needles);
    return run->needles;
}

static void on_hit(void *owner, const char *secret) {
    km_exchange *exchange = owner;
    km_echoes *echoes = &exchange->echoes;
    uint64_t now_ms = km_loop_now_ms(&exchange->run->worker->loop);
    echoes->count++;
    if (now_ms - echoes->since_ms >= ALERT_PAUSE_MS)
        *echoes = (km_echoes){.count = echoes->count, .since_ms = now_ms};
    for (size_t i = 0; i < echoes->alert_count; i++)
        if (echoes->alerted[i] == secret)
            return;
    if (echoes->alert_count == KM_COUNT(echoes->alerted))
        return;
    echoes->alerted[echoes->alert_count++] = secret;
    KM_AUTO(km_free_drop)
    char *reason = km_format("%s sent back the real key of %s, which was kept from the sandbox",
                             exchange->origin.host.text, secret);
    km_exchange_record_alert(exchange, "scrubbed", KM_ACTION_ALERT, secret, reason);
    KM_AUTO(km_free_drop) char *notice = km_format("alert: %s", reason);
    km_run_notice(exchange->run, notice);
}

static void on_step(void *owner, km_status status, const km_error *err) {
    km_exchange *exchange = owner;
    km_exchange_after_step(exchange, &exchange->down, status, err);
}

/* Whether or not this request carries a key: the host may have kept one from an earlier request. */
static bool is_to_a_secrets_host(const km_exchange *exchange) {
    const km_task *task = exchange->run->launch_task;
    const km_origin *origin = &exchange->origin;
    km_host_pattern host = {.name = km_host_slice(&origin->host),
                            .is_literal = origin->host.is_literal,
                            .covers_itself = true,
                            .port = origin->port};
    for (size_t i = 0; i < task->secret_count; i++)
        if (!task->secrets[i]->skips_scrubbing && km_secret_covers(task->secrets[i], &host))
            return true;
    return false;
}

/* Scrubbing rewrites some fields of the request. Both legs of a judged one are treated alike, or the origin
 * would get fields that the judge never saw. */
void km_exchange_add_scrub(km_exchange *exchange) {
    static const km_scrub_events events = {needles_of_run, on_hit, on_step};
    bool is_judged = exchange->hearing != NULL || exchange->is_return_leg;
    bool may_echo_login = is_judged && exchange->run->policy->judge.auth != NULL;
    if (may_echo_login || is_to_a_secrets_host(exchange))
        exchange->scrub =
            km_scrub_new(&exchange->up, &exchange->down, &exchange->run->share, &events, exchange);
}

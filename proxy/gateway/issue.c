#include "proxy/gateway/issue.h"

#include <openssl/rand.h>

#include "base/control/message.h"
#include "base/memory.h"
#include "ca/trust_files.h"
#include "proxy/gateway/variables.h"
#include "rules/unlaunched.h"

static KM_RESULT describe(km_issuing *self, km_slice text, km_error *err) {
    const km_edition *edition = self->edition;
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    km_seed seed = km_token_seed(edition->token_keys, text);
    km_token_variables(self->task, &self->token, text, &seed, km_buffer_text(&self->proxy), &variables);
    explicit_bzero(&seed, sizeof seed);

    KM_AUTO(km_trust_files_drop) km_trust_files trust = {0};
    bool relays = self->task->relays_tcp || self->task->relays_tls;
    KM_TRY(km_trust_files_make(edition->lasting_ca->certificate,
                               relays ? km_buffer_slice(&edition->roots_pem) : (km_slice){0}, &trust, err));
    KM_AUTO(km_free_drop) char *expiry = km_token_expiry_text(&self->token);
    self->reply = km_must(json_pack("{s:o, s:s, s:s, s:o, s:{s:o, s:o}, s:o}", "token",
                                    km_json_from_bytes(text), "token_id", km_token_id_of(&self->token).text,
                                    "expires", expiry, "set", km_json_from_strings(&variables), "ca", "pem",
                                    km_json_from_bytes(km_buffer_slice(&trust.pem)), "roots",
                                    km_json_from_bytes(km_buffer_slice(&trust.roots_pem)), "warnings",
                                    km_json_from_strings(&self->warnings)));
    return KM_OK;
}

/* Its time starts now, since a source's command may have waited for a person. */
static KM_RESULT seal(km_issuing *self, km_error *err) {
    if (RAND_bytes(self->token.id, sizeof self->token.id) != 1)
        return km_fail(err, KM_E_SYSTEM, "OpenSSL has no random numbers");
    self->token.expires_ms = km_token_now_ms() + self->ttl_ms;
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    KM_TRY(km_token_seal(self->edition->token_keys, &self->token, &text, err));
    return describe(self, km_buffer_slice(&text), err);
}

static KM_RESULT take_shapes(km_issuing *self, const km_keeper_answer *answer, km_error *err) {
    const km_secret_spec *spec = self->task->secrets[self->next_secret];
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    if (answer->error.code == KM_E_NONE && answer->fds.count == 0) { /* it is optional, and missing */
        if (self->may_lack_keys)
            km_token_add_shapes(&self->token, spec, NULL);
    } else if (!km_failed(km_keeper_answer_reading(answer, &reading, err))) {
        km_token_add_shapes(&self->token, spec, &reading);
    } else if (self->may_lack_keys) {
        km_token_add_shapes(&self->token, spec, NULL);
        km_strings_adopt(
            &self->warnings,
            km_format("secret %s: its fake lacks the key's prefix and length: %s", spec->name, err->reason));
    } else {
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "secret %s: %s", spec->name, err->reason);
    }
    return KM_OK;
}

static void on_reading(void *owner, km_keeper_answer *answer) {
    km_issuing *self = owner;
    km_error err;
    if (km_failed(take_shapes(self, answer, &err))) {
        self->on_done(self, &err);
        return;
    }
    self->next_secret++;
    km_defer(self->edition->machine.loop, KM_PHASE_WORK, &self->job);
}

/* One at a time, since two commands can't both prompt. */
static void go_on(km_job *job) {
    km_issuing *self = KM_OWNER(job, km_issuing, job);
    km_error err;
    if (self->next_secret == self->task->secret_count) {
        self->on_done(self, km_failed(seal(self, &err)) ? &err : NULL);
        return;
    }
    const km_secret_spec *spec = self->task->secrets[self->next_secret];
    km_keeper_request request = {.ask =
                                     spec->from.kind != KM_SOURCE_NONE ? KM_ASK_SECRET : KM_ASK_REFRESH_TOKEN,
                                 .index = (uint32_t)(spec - self->edition->policy->secrets)};
    km_keeper_ask(self->edition->keeper, request, on_reading, self);
}

static KM_RESULT read_proxy(const char *given, km_buffer *out, km_error *err) {
    km_slice text = km_slice_of(given);
    if (km_slice_starts(text, KM_SLICE("http://")))
        text = km_slice_skip(text, strlen("http://"));
    if (km_slice_ends(text, KM_SLICE("/")))
        text.len--;
    km_host host;
    uint16_t port = 0;
    if (!km_authority_parse(text, &host, &port) || port == 0)
        return km_fail(err, KM_E_USAGE, "--proxy is HOST:PORT or http://HOST:PORT, with IPv6 in brackets");
    km_authority_format(&host, port, out);
    return KM_OK;
}

static KM_RESULT choose_scope(km_issuing *self, const km_token_order *order, km_error *err) {
    KM_TRY(km_policy_scope(self->edition->policy, order->task, order->tool, &self->task, err));
    km_skipped_controls skipped = {0};
    KM_TRY(km_task_check_unlaunched(self->task, "a token", &skipped, err));
    for (size_t i = 0; i < skipped.count; i++)
        km_strings_adopt(&self->warnings,
                         km_format("going without %s: " KM_SKIPPED_REASON, skipped.items[i].name));
    km_token *token = &self->token;
    const char *tool = self->task->tool != NULL ? self->task->tool : "";
    if (snprintf(token->task, sizeof token->task, "%s", self->task->name) >= KM_TOKEN_NAME_SIZE ||
        snprintf(token->tool, sizeof token->tool, "%s", tool) >= KM_TOKEN_NAME_SIZE)
        return km_fail(err, KM_E_USAGE, "the name of %s is too long for a token", self->task->title);
    return KM_OK;
}

KM_RESULT km_issuing_start(km_issuing *issuing, km_edition *edition, const km_token_order *order,
                           km_error *err) {
    issuing->edition = km_edition_retain(edition);
    if (edition->token_keys == NULL)
        return km_fail(
            err, KM_E_USAGE,
            "a token needs a lasting CA: run 'keymoat ca init DIR', and put 'ca: DIR' in the policy");
    if (order->ttl_ms == 0 || order->ttl_ms > KM_TOKEN_MAX_TTL_MS)
        return km_fail(err, KM_E_USAGE, "--ttl is more than zero, and at most 366d");
    KM_TRY(choose_scope(issuing, order, err));
    if (order->proxy == NULL)
        return km_fail(err, KM_E_USAGE,
                       "give --proxy HOST:PORT, the address at which the client will reach 'serve --listen'");
    KM_TRY(read_proxy(order->proxy, &issuing->proxy, err));
    issuing->token.issuer = order->issuer;
    issuing->ttl_ms = order->ttl_ms;
    issuing->may_lack_keys = order->may_lack_keys;
    issuing->job.run = go_on;
    km_defer(edition->machine.loop, KM_PHASE_WORK, &issuing->job);
    return KM_OK;
}

void km_issuing_drop(km_issuing *issuing) {
    km_job_cancel(&issuing->job);
    if (issuing->edition != NULL)
        km_keeper_cancel(issuing->edition->keeper, issuing);
    km_edition_release(issuing->edition);
    json_decref(issuing->reply);
    km_token_drop(&issuing->token);
    km_buffer_drop(&issuing->proxy);
    km_strings_drop(&issuing->warnings);
}

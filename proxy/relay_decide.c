/* A relayed connection's way from its verdict to the origin, and its verdict after a reload. */
#include "proxy/allowance.h"
#include "proxy/record.h"
#include "proxy/relay_state.h"

static void record_decision(km_relay *self, void (*then)(km_job *job)) {
    self->receipt.job.run = then;
    km_client_begin_record(self->client, &self->client->host, &self->verdict, self->protocol,
                           self->route.has_address ? &self->route.address : NULL);
    km_approval_add_to_record(&self->approval, self->client->run->chain);
    km_run_commit(self->client->run, &self->receipt);
}

static void on_refusal_recorded(km_job *job) {
    km_relay_finish(KM_OWNER(job, km_relay, receipt.job), "refused");
}

static void count_denial(const km_relay *self) {
    km_run_count_denial(
        self->client->run,
        &(km_denial){.verdict = &self->verdict,
                     .host = &self->client->host,
                     .port = self->client->port,
                     .process = &self->client->process,
                     .private_address = self->route.has_address ? &self->route.address : NULL});
}

static void refuse(km_relay *self) {
    km_approval_abandon(&self->approval, self->verdict.reason);
    record_decision(self, on_refusal_recorded);
    count_denial(self);
}

static void on_connected(void *owner, km_stream *stream, const km_address *address) {
    km_relay *self = owner;
    self->tunnel = NULL;
    self->route.address = *address;
    self->route.has_address = true;
    km_relay_join(self, stream);
}

static void on_connect_failed(void *owner, const km_error *err) {
    km_relay *self = owner;
    self->tunnel = NULL;
    km_verdict_deny(&self->verdict, err->code, "%s", err->reason);
    refuse(self);
}

static km_flow find_way(km_relay *self) {
    if (!km_run_is_recorded(self->client->run, &self->receipt)) {
        km_verdict_deny(&self->verdict, KM_E_AUDIT_UNAVAILABLE, KM_UNRECORDED_REASON);
        return KM_FLOW_REFUSE;
    }
    km_flow flow = km_route_survey(&self->route);
    return flow == KM_FLOW_NEXT ? km_route_find(&self->route) : flow;
}

static void on_resume(km_job *job) {
    static const km_dial_events events = {on_connected, on_connect_failed};
    km_relay *self = KM_OWNER(job, km_relay, receipt.job);
    const km_client *client = self->client;
    km_flow flow = find_way(self);
    if (flow == KM_FLOW_REFUSE)
        refuse(self);
    else if (flow == KM_FLOW_NEXT)
        self->tunnel = km_tunnel_start(&client->run->share, &client->host, client->port, &self->route.way,
                                       &events, self);
}

/* If it is approved, it counts only then. */
static km_flow spend(km_relay *self) {
    const km_client *client = self->client;
    km_error err;
    km_status status = self->verdict.decision == KM_ESCALATE
                           ? km_allowance_foresee_request(client->run, client->host.len, &err)
                           : km_allowance_spend_request(client, &client->host, client->host.len, &err);
    if (km_failed(status))
        km_verdict_deny(&self->verdict, err.code, "%s", err.reason);
    return km_failed(status) ? KM_FLOW_REFUSE : KM_FLOW_NEXT;
}

/* It runs once when the escalation is on record, and again when the outcome is. */
static void on_approval_recorded(km_job *job) {
    km_relay *self = KM_OWNER(job, km_relay, receipt.job);
    if (self->verdict.decision == KM_DENY) {
        if (km_approval_was_refused(&self->verdict))
            count_denial(self);
        on_refusal_recorded(job);
    } else if (self->verdict.decision == KM_ALLOW && spend(self) == KM_FLOW_REFUSE) {
        refuse(self);
    } else if (self->verdict.decision == KM_ALLOW || self->receipt.state != KM_RECEIPT_WRITTEN) {
        self->started_ms = km_loop_now_ms(&self->client->run->worker->loop);
        job->run = on_resume; /* which refuses what is not on record */
        on_resume(job);
    }
}

static km_flow seek_approval(km_relay *self) {
    const km_client *client = self->client;
    if (km_route_foresee(&self->route) != KM_FLOW_NEXT || spend(self) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    KM_AUTO(km_matter_drop)
    km_matter matter =
        km_matter_of_connection(client->run, &client->host, client->port, self->verdict.protocol);
    km_asker asker = {.run = client->run,
                      .verdict = &self->verdict,
                      .receipt = &self->receipt,
                      .process = &client->process,
                      .conn = client->id,
                      .stream = self->inner.stream};
    km_approval_seek(&self->approval, &asker, &matter);
    if (self->approval.was_asked)
        return KM_FLOW_WAIT;
    return self->verdict.decision == KM_ALLOW ? spend(self) : KM_FLOW_REFUSE;
}

void km_relay_begin(km_relay *self) {
    km_flow flow = self->verdict.decision == KM_ESCALATE ? seek_approval(self) : spend(self);
    if (flow == KM_FLOW_REFUSE)
        refuse(self);
    else
        record_decision(self, flow == KM_FLOW_WAIT ? on_approval_recorded : on_resume);
}

static bool is_still_allowed(km_relay *self, const km_verdict *former) {
    const km_client *client = self->client;
    km_verdict *verdict = &self->verdict;
    km_decide_connection(client->run->task, &client->host, client->port, verdict);
    if (verdict->decision == KM_ESCALATE && !km_approval_survives(&self->approval, verdict))
        km_verdict_deny(verdict, KM_E_APPROVAL_NEEDED,
                        "the connection now needs approval, which it doesn't have");
    else if (verdict->decision != KM_DENY && verdict->protocol != former->protocol)
        km_verdict_deny(verdict, KM_E_PROTOCOL_NOT_ALLOWED,
                        "%s is now allowed on this port only as protocol %s", client->host.text,
                        km_protocol_name(verdict->protocol));
    return verdict->decision != KM_DENY && km_route_still_holds(&self->route);
}

void km_relay_review(km_server *server) {
    km_relay *self = KM_OWNER(server, km_relay, base);
    km_verdict former = self->verdict;
    if (former.decision == KM_DENY)
        return;
    bool is_allowed = is_still_allowed(self, &former);
    if (!is_allowed)
        refuse(self);
    self->verdict = former;
    if (!is_allowed)
        km_relay_finish(self, "the policy was reloaded, and no longer allows the connection");
}

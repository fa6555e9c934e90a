/* Answers a refused request in words that an agent can act on. */
#include "base/text.h"
#include "proxy/exchange.h"
#include "proxy/exchange_git.h"
#include "proxy/exchange_state.h"

static const char *advice_for(km_code code) {
    switch (code) {
    case KM_E_HOST_NOT_ALLOWED:
    case KM_E_PORT_NOT_ALLOWED:
    case KM_E_REQUEST_NOT_ALLOWED:
    case KM_E_PRIVATE_ADDRESS:
        return " Ask the operator to allow it.";
    case KM_E_DENIED_BY_RULE:
    case KM_E_METADATA:
    case KM_E_JUDGE_DENIED:
        return " Do not try to reach it another way.";
    case KM_E_SECRET_WRONG_HOST:
        return " Nothing was sent, and the operator was alerted.";
    case KM_E_SECRET_PLAINTEXT:
        return " Use https.";
    case KM_E_FOREIGN_CREDENTIAL:
        return " Use the key that is in the environment, as it is.";
    case KM_E_TOKEN_MISSING:
    case KM_E_TOKEN_INVALID:
    case KM_E_TOKEN_EXPIRED:
    case KM_E_TOKEN_REVOKED:
        return " Ask the operator for one from 'keymoat token'.";
    case KM_E_CAP_REACHED:
        return " Trying again will not help.";
    case KM_E_RATE_LIMITED:
        return " Try again when other requests have finished.";
    case KM_E_AUDIT_UNAVAILABLE:
        return " Nothing can leave until the operator mends that.";
    default:
        return "";
    }
}

static bool is_from(const km_head *request, const char *product) {
    const km_field *agent = km_fields_find(request->fields, KM_SLICE("user-agent"));
    return agent != NULL && km_slice_starts(agent->value, km_slice_of(product));
}

static void add_message(const km_verdict *verdict, km_buffer *out) {
    if (verdict->retry_after_s > 0)
        km_buffer_format(out, "keymoat: %s. Try again in %u s.", verdict->reason, verdict->retry_after_s);
    else
        km_buffer_format(out, "keymoat: %s.%s", verdict->reason, advice_for(verdict->code));
}

void km_refusal_write_body(const km_verdict *verdict, bool is_plain, km_buffer *body) {
    KM_AUTO(km_buffer_drop) km_buffer message = {0};
    add_message(verdict, &message);
    if (is_plain) {
        km_text_add_printable(body, km_buffer_slice(&message));
    } else {
        km_buffer_format(body, "{\"error\": {\"type\": \"keymoat_denied\", \"code\": \"%s\", \"message\": ",
                         km_code_name(verdict->code));
        km_text_add_json(body, km_buffer_slice(&message));
        km_buffer_add_text(body, "}}");
    }
    km_buffer_add_byte(body, '\n');
}

/* npm prints `error`, which must be a string. */
static void write_for_npm(const km_verdict *verdict, km_buffer *body) {
    KM_AUTO(km_buffer_drop) km_buffer message = {0};
    add_message(verdict, &message);
    km_buffer_add_text(body, "{\"error\": ");
    km_text_add_json(body, km_buffer_slice(&message));
    km_buffer_format(body, ", \"code\": \"%s\"}\n", km_code_name(verdict->code));
}

/* pip would take a 200 for the thing itself if it wanted any other, such as a list of requirements. */
static bool asks_for_page(const km_head *request) {
    const km_field *accept = km_fields_find(request->fields, KM_SLICE("accept"));
    return km_slice_eq(request->method, KM_SLICE("GET")) &&
           km_slice_ends(km_head_path(request), KM_SLICE("/")) && accept != NULL &&
           km_slice_contains(accept->value, KM_SLICE("text/html"));
}

/* pip prints no body. Of a download it prints the status line. Of a project's page it prints no error at all,
 * but it does quote the Content-Type of a 200 that it has to skip. `space` holds the new text. */
static void adapt_for_pip(const km_exchange *exchange, km_head *head, km_field *type, km_buffer *space) {
    KM_AUTO(km_buffer_drop) km_buffer message = {0};
    add_message(&exchange->verdict, &message);
    bool is_page = exchange->verdict.code == KM_E_PACKAGE_NOT_ALLOWED && asks_for_page(exchange->request);
    km_buffer_add_text(space, is_page ? "text/plain; refused=" : "");
    (is_page ? km_text_add_json : km_text_add_printable)(space, km_buffer_slice(&message));
    *(is_page ? &type->value : &head->phrase) = km_buffer_slice(space);
    head->status = is_page ? 200 : head->status;
}

/* Returns its content type. git shows its user an error's body only if that is plain text. */
static km_slice write_error(const km_exchange *exchange, km_buffer *body) {
    const km_head *request = exchange->request;
    bool is_plain = is_from(request, "git/");
    if (is_from(request, "npm/") || is_from(request, "pnpm/") || is_from(request, "yarn/"))
        write_for_npm(&exchange->verdict, body);
    else
        km_refusal_write_body(&exchange->verdict, is_plain, body);
    return is_plain ? KM_SLICE("text/plain; charset=utf-8") : KM_SLICE("application/json");
}

km_flow km_stage_answer_refusal(km_exchange *exchange) {
    const km_head *request = exchange->request;
    km_code code = exchange->verdict.code;
    bool is_report = exchange->push != NULL && km_push_takes_report(exchange);
    if (is_report && km_push_await_end(exchange) == KM_FLOW_WAIT)
        return KM_FLOW_WAIT;
    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    km_slice type = (is_report ? km_push_write_report : write_error)(exchange, &body);
    uint32_t retry_after_s = exchange->verdict.retry_after_s;
    KM_AUTO(km_buffer_drop) km_buffer delay = {0};
    km_buffer_add_number(&delay, retry_after_s);
    km_field fields[] = {
        {.name = KM_SLICE("content-type"), .value = type},
        {.name = KM_SLICE("cache-control"), .value = KM_SLICE("no-store")},
        {.name = KM_SLICE("x-keymoat-code"), .value = km_slice_of(km_code_name(code))},
        {.name = KM_SLICE("retry-after"), .value = km_buffer_slice(&delay)},
    };
    km_head head = {.status = is_report ? 200 : km_code_http_status(code),
                    .fields = {fields, KM_COUNT(fields) - (retry_after_s == 0)},
                    .has_body = !km_slice_eq(request->method, KM_SLICE("HEAD")),
                    .has_length = true,
                    .length = km_buffer_len(&body),
                    .closes_connection = request->has_body || exchange->client->bar != NULL};
    KM_AUTO(km_buffer_drop) km_buffer for_pip = {0};
    if (is_from(request, "pip/"))
        adapt_for_pip(exchange, &head, &fields[0], &for_pip);
    km_leg *client = exchange->client_leg;
    client->ops->send_head(client, &head);
    if (head.has_body) {
        client->ops->send_body(client, km_buffer_slice(&body));
        client->ops->send_end(client, &(km_ending){0});
    }
    km_exchange_finish(exchange, NULL);
    return KM_FLOW_NEXT;
}

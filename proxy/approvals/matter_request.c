/* A request or a relayed connection, as it is shown. */
#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/approvals/matter.h"
#include "proxy/secrets/credential.h"
#include "rules/rule_set.h"

#define PREVIEW_BYTES KM_KIB(4)
/* So much is masked for a preview, that a key which begins in it is found whole, even percent-encoded. */
#define MASKED_BYTES KM_KIB(64)

static void show_target(km_matter *matter, const km_host *host, uint16_t port, const char *protocol) {
    km_matter_show(matter, "protocol", km_slice_of(protocol));
    km_matter_show(matter, "host", km_host_slice(host));
    json_object_set_new(matter->shown, "port", json_integer(port));
}

/* The mask would miss a fake in base64, and another's credential is none of the operator's business. */
static bool holds_credential(const km_head *request, const km_swap *swap, size_t index) {
    static const km_slice others[] = {KM_SLICE_INIT("cookie"), KM_SLICE_INIT("proxy-authorization")};
    const km_field *field = &request->fields.items[index];
    for (size_t i = 0; i < swap->field_count; i++)
        if (swap->field_indexes[i] == index)
            return true;
    return km_is_credential_header(field->name, km_slice_eq_nocase) ||
           km_field_is_among(field, others, KM_COUNT(others));
}

static void show_headers(km_matter *matter, const km_head *request, const km_swap *swap) {
    json_t *lines = km_must(json_array());
    for (size_t i = 0; i < request->fields.count; i++) {
        const km_field *field = &request->fields.items[i];
        KM_AUTO(km_buffer_drop) km_buffer line = {0};
        km_buffer_format(&line, "%.*s: ", KM_SLICE_ARGS(field->name));
        if (holds_credential(request, swap, i)) /* the size tells if it is a way out for much else */
            km_buffer_format(&line, "[credential, %zu bytes]", field->value.len);
        else
            km_buffer_add(&line, field->value);
        json_array_append_new(lines, km_matter_masked(matter, km_buffer_slice(&line)));
    }
    json_object_set_new(matter->shown, "headers", lines);
    const km_field *type = km_fields_find(request->fields, KM_SLICE("content-type"));
    if (type != NULL)
        km_matter_show(matter, "content_type", type->value);
}

/* Ahead of the path, whose length could otherwise have them cut off. */
static void add_overrides(km_matter *matter, const km_head *request) {
    for (size_t i = 0; i < request->fields.count; i++)
        if (km_field_overrides_method(&request->fields.items[i]))
            km_buffer_format(&matter->summary, " (as %.*s)", KM_SLICE_ARGS(request->fields.items[i].value));
}

static void add_secrets(km_matter *matter, const km_swap *swap) {
    json_t *names = km_must(json_array());
    for (size_t i = 0; i < swap->key_count; i++) {
        const char *name = swap->keys[i]->spec->name;
        json_array_append_new(names, km_json_from_text(name));
        km_matter_narrow(matter, km_slice_of(name));
        km_buffer_format(&matter->scope, " %s %s", i == 0 ? "with" : "and", name);
    }
    if (swap->key_count == 0)
        km_buffer_add_text(&matter->scope, " with no secret");
    json_object_set_new(matter->shown, "secrets", names);
}

/* Before it is masked and cut, it has every part of the scope but the secrets. */
static void summarise(km_matter *matter, const km_request_facts *facts, const km_head *request) {
    bool is_upgrade = request->upgrade.len > 0;
    km_buffer_add(&matter->summary, facts->method);
    add_overrides(matter, request);
    km_buffer_format(&matter->summary, " %s%s://", is_upgrade ? "ws" : "http", facts->is_tls ? "s" : "");
    km_authority_format(facts->host, facts->port == (facts->is_tls ? 443 : 80) ? 0 : facts->port,
                        &matter->summary);
    km_buffer_add(&matter->summary, facts->path);
}

km_matter km_matter_of_request(const km_run *run, const km_request_facts *facts, const km_head *request,
                               const km_swap *swap) {
    km_matter matter = km_matter_begin(run, "request");
    km_matter_show(&matter, "method", facts->method);
    show_target(&matter, facts->host, facts->port, facts->is_tls ? "https" : "http");
    km_matter_show(&matter, "path", facts->path);
    if (request->target.len > facts->path.len)
        km_matter_show(&matter, "query", km_slice_skip(request->target, facts->path.len + 1));
    show_headers(&matter, request, swap);
    if (request->upgrade.len > 0)
        km_matter_show(&matter, "caveat",
                       KM_SLICE("it opens a WebSocket, whose messages will be neither shown nor held"));
    summarise(&matter, facts, request);
    km_matter_narrow(&matter, km_buffer_slice(&matter.summary));
    km_buffer_add(&matter.scope, km_buffer_slice(&matter.summary));
    add_secrets(&matter, swap);
    km_buffer_add_text(&matter.scope, ", whatever its query, other headers and body");
    km_matter_end(&matter);
    return matter;
}

void km_matter_add_body(km_matter *matter, km_slice body, km_slice sha256) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    km_slice masked = km_mask_apply(matter->mask, km_slice_take(body, MASKED_BYTES), &scratch);
    json_object_set_new(matter->shown, "body",
                        km_must(json_pack("{s:I, s:o, s:o, s:b}", "size", (json_int_t)body.len, "sha256",
                                          km_json_from_bytes(sha256), "preview",
                                          km_json_from_bytes(km_slice_take(masked, PREVIEW_BYTES)), "cut",
                                          masked.len > PREVIEW_BYTES || body.len > MASKED_BYTES)));
    matter->body_bytes = body.len;
}

km_matter km_matter_of_connection(const km_run *run, const km_host *host, uint16_t port,
                                  km_protocol protocol) {
    km_matter matter = km_matter_begin(run, "connect");
    show_target(&matter, host, port, km_protocol_name(protocol));
    km_matter_show(&matter, "caveat", KM_SLICE("what it carries will be relayed unread"));
    km_buffer_format(&matter.summary, "a %s connection to ", km_protocol_name(protocol));
    km_authority_format(host, port, &matter.summary);
    km_matter_narrow(&matter, km_buffer_slice(&matter.summary));
    km_buffer_add(&matter.scope, km_buffer_slice(&matter.summary));
    km_matter_end(&matter);
    return matter;
}

#include "cli/author/llm_chat.h"

#include "base/text.h"

static void add_message(km_buffer *out, const char *role, const char *content) {
    km_buffer_format(out, "{\"role\":\"%s\",\"content\":", role);
    km_text_add_json(out, km_slice_of(content));
    km_buffer_add_byte(out, '}');
}

/* Only what each API requires: for every other parameter, some model or compatible server refuses it. */
static void write_body(const km_llm_chat *chat, km_buffer *out) {
    km_buffer_add_text(out, "{\"model\":");
    km_text_add_json(out, km_slice_of(chat->llm->model));
    if (chat->llm->endpoint.api == KM_LLM_ANTHROPIC) {
        km_buffer_add_text(out, ",\"max_tokens\":8192,\"system\":");
        km_text_add_json(out, km_slice_of(chat->instructions));
        km_buffer_add_text(out, ",\"messages\":[");
    } else {
        km_buffer_add_text(out, ",\"messages\":[");
        add_message(out, "system", chat->instructions);
        km_buffer_add_byte(out, ',');
    }
    for (size_t i = 0; i < chat->turns.count; i++) {
        km_buffer_add_text(out, i > 0 ? "," : "");
        add_message(out, i % 2 == 0 ? "user" : "assistant", chat->turns.items[i]);
    }
    km_buffer_add_text(out, "]}");
}

static KM_RESULT post(const km_llm *llm, km_slice body, unsigned *status, km_buffer *answer, km_error *err) {
    bool is_anthropic = llm->endpoint.api == KM_LLM_ANTHROPIC;
    km_field items[3] = {{KM_SLICE("content-type"), KM_SLICE("application/json"), false}};
    km_fields fields = {items, 1};
    if (is_anthropic)
        items[fields.count++] = (km_field){KM_SLICE("anthropic-version"), KM_SLICE("2023-06-01"), false};
    KM_AUTO(km_buffer_drop) km_buffer credential = {.is_sensitive = true};
    if (llm->endpoint.key != NULL) {
        km_buffer_add_text(&credential, is_anthropic ? "" : "Bearer ");
        km_secret_emit(llm->endpoint.key, &credential);
        items[fields.count++] = (km_field){km_slice_of(is_anthropic ? "x-api-key" : "authorization"),
                                           km_buffer_slice(&credential), true};
    }
    return km_llm_post(llm, fields, body, status, answer, err);
}

KM_RESULT km_llm_chat_ask(km_llm_chat *chat, km_slice text, km_llm_answer *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    KM_AUTO(km_buffer_drop) km_buffer response = {.is_sensitive = true};
    unsigned status = 0;
    km_strings_add(&chat->turns, text);
    write_body(chat, &body);
    KM_TRY(post(chat->llm, km_buffer_slice(&body), &status, &response, err));
    KM_TRY(km_llm_answer_read(&chat->llm->endpoint, status, km_buffer_slice(&response), out, err));
    km_strings_add(&chat->turns, km_buffer_slice(&out->text));
    return KM_OK;
}

void km_llm_chat_drop(km_llm_chat *chat) {
    km_strings_drop(&chat->turns);
}

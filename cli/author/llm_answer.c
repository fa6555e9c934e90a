#include "cli/author/llm_answer.h"

#include "base/control/message.h"

enum { MAX_QUOTED_BYTES = 300 };

#define CUT_SHORT "was cut off at its limit of tokens; compile a shorter intent, then the rest with --policy"

static km_slice text_of(const json_t *string) {
    return (km_slice){json_string_value(string), json_string_length(string)};
}

static bool says(const json_t *object, const char *key, const char *word) {
    return km_slice_eq(text_of(json_object_get(object, key)), km_slice_of(word));
}

/* Providers put it in any of these places. */
static km_slice find_complaint(const json_t *root, km_slice body) {
    const json_t *error = json_object_get(root, "error");
    const json_t *places[] = {json_object_get(error, "message"), error, json_object_get(root, "message"),
                              json_object_get(root, "detail")};
    for (size_t i = 0; i < KM_COUNT(places); i++)
        if (json_is_string(places[i]))
            return text_of(places[i]);
    return km_slice_trim(body);
}

static const char *advise(const km_llm_endpoint *endpoint, unsigned status) {
    if ((status == 401 || status == 403) && endpoint->key_variable == NULL)
        return " (no key was sent to this host; name one with --llm-key VARIABLE)";
    if (status / 100 == 3)
        return " (redirects are not followed)";
    if (status == 429 || status / 100 == 5)
        return " (try again later)";
    return status / 100 == 2 ? ", but not in the API that its path names" : "";
}

/* It is masked before it is cut, so that no part of a key is left. */
static KM_RESULT complain(const km_llm_endpoint *endpoint, unsigned status, km_slice complaint,
                          km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    km_slice quoted = km_slice_take(km_mask_apply(endpoint->mask, complaint, &scratch), MAX_QUOTED_BYTES);
    return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "%s answered %u%s%s%.*s", endpoint->origin.host.text, status,
                   advise(endpoint, status), quoted.len > 0 ? ": " : "", KM_SLICE_ARGS(quoted));
}

/* Content is a string, or a list of blocks among which may be thinking. */
static void add_content(const json_t *content, km_buffer *out) {
    km_buffer_add(out, text_of(content));
    for (size_t i = 0; i < json_array_size(content); i++)
        if (says(json_array_get(content, i), "type", "text"))
            km_buffer_add(out, text_of(json_object_get(json_array_get(content, i), "text")));
}

static bool read_anthropic(const json_t *root, km_buffer *text, const char **mishap) {
    const json_t *content = json_object_get(root, "content");
    add_content(content, text);
    if (says(root, "stop_reason", "refusal"))
        *mishap = "refused";
    if (says(root, "stop_reason", "max_tokens") || says(root, "stop_reason", "model_context_window_exceeded"))
        *mishap = CUT_SHORT;
    return json_is_array(content);
}

static bool read_openai(const json_t *root, km_buffer *text, const char **mishap) {
    const json_t *choice = json_array_get(json_object_get(root, "choices"), 0);
    const json_t *message = json_object_get(choice, "message");
    add_content(json_object_get(message, "content"), text);
    if (json_string_length(json_object_get(message, "refusal")) > 0 ||
        says(choice, "finish_reason", "content_filter"))
        *mishap = "refused";
    if (says(choice, "finish_reason", "length"))
        *mishap = CUT_SHORT;
    return json_is_object(message);
}

KM_RESULT km_llm_answer_read(const km_llm_endpoint *endpoint, unsigned status, km_slice body,
                             km_llm_answer *out, km_error *err) {
    KM_AUTO(km_json_drop) json_t *root = body.len > 0 ? json_loadb(body.ptr, body.len, 0, NULL) : NULL;
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    if (status / 100 != 2 ||
        !(endpoint->api == KM_LLM_ANTHROPIC ? read_anthropic : read_openai)(root, &text, &out->mishap))
        return complain(endpoint, status, find_complaint(root, body), err);
    km_buffer_add(&out->text, km_mask_apply(endpoint->mask, km_buffer_slice(&text), &scratch));
    if (out->mishap == NULL && km_slice_trim(km_buffer_slice(&out->text)).len == 0)
        out->mishap = "gave an empty answer";
    return KM_OK;
}

void km_llm_answer_drop(km_llm_answer *answer) {
    km_buffer_drop(&answer->text);
}

/* Local reasoning models put their drafts before the answer. */
static km_slice skip_thinking(km_slice text) {
    km_slice end = KM_SLICE("</think>");
    if (!km_slice_starts(km_slice_trim(text), KM_SLICE("<think>")))
        return text;
    const char *found = memmem(text.ptr, text.len, end.ptr, end.len);
    return found != NULL ? km_slice_skip(text, (size_t)(found - text.ptr) + end.len) : text;
}

/* Reads what starts at the next brace, or NULL, and moves `rest` past all that the parser took. */
static json_t *next_object(km_slice *rest, json_error_t *fault) {
    const char *brace = memchr(rest->ptr, '{', rest->len);
    *rest = km_slice_skip(*rest, (size_t)(brace - rest->ptr));
    json_t *object = json_loadb(rest->ptr, rest->len, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, fault);
    *rest = km_slice_skip(*rest, (size_t)KM_MAX(fault->position, 1));
    return object;
}

KM_RESULT km_llm_find_object(km_slice text, const char *key, json_t **out, km_error *err) {
    KM_AUTO(km_json_drop) json_t *found = NULL;
    json_error_t longest = {0};
    for (km_slice rest = skip_thinking(text); km_slice_has(rest, '{');) {
        json_error_t fault;
        KM_AUTO(km_json_drop) json_t *object = next_object(&rest, &fault);
        if (object == NULL && fault.position > longest.position)
            longest = fault;
        if (json_object_get(object, key) == NULL || json_equal(object, found))
            continue;
        if (found != NULL)
            return km_fail(err, KM_E_POLICY, "the answer has two different objects with \"%s\"", key);
        found = json_incref(object);
    }
    if (found == NULL && longest.position > 0)
        return km_fail(err, KM_E_POLICY, "the answer's JSON is not valid: %s", longest.text);
    if (found == NULL)
        return km_fail(err, KM_E_POLICY, "the answer has no JSON object with \"%s\"; it begins: %.*s", key,
                       KM_SLICE_ARGS(km_slice_take(km_slice_trim(text), MAX_QUOTED_BYTES)));
    *out = json_incref(found);
    return KM_OK;
}

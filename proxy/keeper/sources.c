#include "proxy/keeper/sources.h"

#include <stdlib.h>

#include "proxy/keeper/command.h"
#include "proxy/keeper/key_file.h"
#include "proxy/keeper/key_text.h"
#include "proxy/keeper/stray_keys.h"

typedef struct {
    const km_secret_spec *spec;
    const km_source *source;
    bool may_be_missing;
} order;

static KM_RESULT order_of(const km_call *call, order *out, km_error *err) {
    const km_policy *policy = call->config->policy;
    bool is_judges = call->request.ask == KM_ASK_JUDGE_AUTH;
    const km_secret_spec *spec = is_judges ? policy->judge.auth : policy->upstream.proxy_auth;
    if (!is_judges && call->request.ask != KM_ASK_PROXY_AUTH)
        KM_TRY(km_call_secret(call, &spec, err));
    if (spec == NULL)
        return km_fail(err, KM_E_CONTROL, "the policy has no %s",
                       is_judges ? "judge.auth" : "upstream.proxy_auth");
    *out = (order){spec, call->request.ask == KM_ASK_REFRESH_TOKEN ? &spec->refresh_token : &spec->from,
                   spec->is_optional && call->request.stamp == 0};
    return KM_OK;
}

/* The name of a required item that has no value, or NULL. */
static const char *find_missing(const km_source *source, const km_reading *reading) {
    for (size_t i = 0; i < source->required_count; i++)
        if (reading->values[i] == NULL)
            return source->items.items[i];
    return NULL;
}

static KM_RESULT attach_reading(km_call *call, const km_reading *reading, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer packed = {0};
    km_reading_pack(reading, &packed);
    return km_call_attach(call, km_buffer_slice(&packed), err);
}

static KM_RESULT attach_variables(km_call *call, const order *wanted, km_error *err) {
    const km_source *source = wanted->source;
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    for (size_t i = 0; i < source->items.count; i++) {
        const char *name = source->items.items[i];
        const char *value = getenv(name);
        bool is_required = i < source->required_count && !wanted->may_be_missing;
        if (value == NULL && is_required)
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the variable %s is not set (or not exported)",
                           name);
        if (value != NULL && (value[0] != '\0' || is_required) &&
            km_failed(km_secret_new(km_slice_of(value), &reading.values[i], err)))
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the variable %s is no use: %s", name, err->reason);
    }
    return find_missing(source, &reading) == NULL ? attach_reading(call, &reading, err) : KM_OK;
}

static KM_RESULT attach_text(km_call *call, const order *wanted, km_slice text, km_error *err) {
    const km_source *source = wanted->source;
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    if (!km_failed(km_key_text_read(source, text, &reading, err))) {
        const char *missing = find_missing(source, &reading);
        if (missing == NULL && source->kind == KM_SOURCE_EXEC && call->request.stamp == 0)
            KM_TRY(km_refuse_stray_keys(call->config, source, &reading, err));
        if (missing == NULL)
            return attach_reading(call, &reading, err);
        if (wanted->may_be_missing)
            return KM_OK;
        km_error_set(err, KM_E_SECRET_UNAVAILABLE, "%s is missing or empty", missing);
    }
    if (km_source_is_file(source))
        km_error_prefix(err, "the key file %s is no use", source->path);
    else if (source->kind == KM_SOURCE_EXEC)
        km_error_prefix(err, "the output of %s is no use", source->words.items[0]);
    return (km_status){err->code};
}

static KM_RESULT attach_file(km_call *call, const order *wanted, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer saved = {0};
    KM_TRY(km_key_file_read(wanted->source->path, wanted->spec->timeout_ms, &saved, &call->stamp, err));
    return attach_text(call, wanted, km_buffer_slice(&saved), err);
}

KM_RESULT km_attach_file_reading(km_call *call, const km_secret_spec *spec, const km_source *source,
                                 km_error *err) {
    return attach_file(call, &(order){spec, source, false}, err);
}

static KM_RESULT attach_output(km_call *call, const order *wanted, km_error *err) {
    km_source_command command = {.words = &wanted->source->words,
                                 .exposure = call->config->exposure,
                                 .timeout_ms = wanted->spec->timeout_ms,
                                 .job = call->request.stamp == 0 ? call->config->job : 0,
                                 .asker = call->socket};
    KM_AUTO(km_buffer_drop) km_buffer output = {0};
    bool has_declined = false;
    km_status status = km_source_command_run(&command, &output, &has_declined, err);
    if (km_failed(status))
        return wanted->may_be_missing && has_declined ? KM_OK : status;
    if (wanted->may_be_missing && km_slice_trim(km_buffer_slice(&output)).len == 0)
        return KM_OK;
    return attach_text(call, wanted, km_buffer_slice(&output), err);
}

static KM_RESULT answer_slowly(km_call *call, km_error *err) {
    order wanted;
    KM_TRY(order_of(call, &wanted, err));
    if (wanted.source->kind == KM_SOURCE_EXEC)
        return attach_output(call, &wanted, err);
    if (call->request.stamp != 0)
        km_key_file_let_settle(wanted.source->path);
    return attach_file(call, &wanted, err);
}

static KM_RESULT answer_from_file(km_call *call, const order *wanted, km_error *err) {
    km_key_file_state state = km_key_file_look(wanted->source->path, call->request.stamp);
    if (state == KM_FILE_SAME || (state == KM_FILE_MISSING && wanted->may_be_missing))
        return KM_OK;
    return state == KM_FILE_SLOW ? km_call_leave_to_child(call, answer_slowly, err)
                                 : attach_file(call, wanted, err);
}

KM_RESULT km_answer_source(km_call *call, km_error *err) {
    order wanted;
    KM_TRY(order_of(call, &wanted, err));
    call->stamp = KM_STAMP_UNSURE;
    if (km_source_is_file(wanted.source))
        return answer_from_file(call, &wanted, err);
    if (wanted.source->kind == KM_SOURCE_EXEC)
        return km_call_leave_to_child(call, answer_slowly, err);
    if (wanted.source->kind == KM_SOURCE_INLINE)
        return attach_text(call, &wanted, km_slice_of(wanted.source->text), err);
    if (wanted.source->kind == KM_SOURCE_ENV)
        return attach_variables(call, &wanted, err);
    return km_fail(err, KM_E_CONTROL, "it has no such source");
}

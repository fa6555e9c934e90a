#include "proxy/key_loader.h"

#include "proxy/secrets/base64.h"

/* The task's secrets, then the upstream proxy's credentials if it has any; then NULL. */
static const km_secret_spec *next_spec(const km_key_loader *loader) {
    const km_run *run = loader->run;
    if (loader->loaded < run->task->secret_count)
        return run->task->secrets[loader->loaded];
    return loader->loaded == run->task->secret_count ? run->policy->upstream.proxy_auth : NULL;
}

static KM_RESULT read_secret(const km_secret_spec *spec, const km_keeper_answer *answer, km_secret **out,
                             km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer saved = {.is_sensitive = true};
    KM_TRY(km_keeper_answer_read(answer, 0, &saved, err));
    if (!km_failed(km_secret_new(km_buffer_slice(&saved), out, err)))
        return KM_OK;
    if (spec->source != KM_SOURCE_INLINE)
        km_error_prefix(err, "the %s %s is no use", spec->source == KM_SOURCE_ENV ? "variable" : "key file",
                        spec->from);
    return (km_status){err->code};
}

static KM_RESULT set_proxy_authorization(km_run *run, const km_secret *credentials, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer pair = {0};
    km_secret_emit(credentials, &pair);
    if (!km_slice_has(km_buffer_slice(&pair), ':'))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it must read USER:PASSWORD");
    run->proxy_authorization.is_sensitive = true;
    km_buffer_add_text(&run->proxy_authorization, "Basic ");
    km_base64_encode(km_buffer_slice(&pair), &run->proxy_authorization);
    return KM_OK;
}

static KM_RESULT take_secret(km_run *run, const km_secret_spec *spec, const km_keeper_answer *answer,
                             km_error *err) {
    if (spec->is_optional && answer->error.code == KM_E_NONE && answer->fds.count == 0)
        return KM_OK;
    km_secret *real = NULL;
    KM_TRY(read_secret(spec, answer, &real, err));
    if (spec != run->policy->upstream.proxy_auth) {
        km_keyring_add(&run->keyring, spec, real, &run->seed, run->mask);
        return KM_OK;
    }
    run->proxy_credentials = real;
    km_secret_mask(real, spec->name, run->mask);
    return set_proxy_authorization(run, real, err);
}

static void ask_for_next(km_key_loader *loader);

static void on_answer(void *owner, km_keeper_answer *answer) {
    km_key_loader *loader = owner;
    const km_secret_spec *spec = next_spec(loader);
    km_error err;
    if (km_failed(take_secret(loader->run, spec, answer, &err))) {
        km_error_set(&err, KM_E_SECRET_UNAVAILABLE, "secret %s: %s", spec->name, err.reason);
        loader->on_done(loader, &err);
        return;
    }
    loader->loaded++;
    ask_for_next(loader);
}

static void ask_for_next(km_key_loader *loader) {
    const km_policy *policy = loader->run->policy;
    km_keeper_client *keeper = loader->run->worker->keeper;
    const km_secret_spec *spec = next_spec(loader);
    if (spec == NULL)
        loader->on_done(loader, NULL);
    else if (spec == policy->upstream.proxy_auth)
        km_keeper_ask(keeper, (km_keeper_request){.ask = KM_ASK_PROXY_AUTH}, on_answer, loader);
    else
        km_keeper_ask(keeper, (km_keeper_request){KM_ASK_SECRET, (uint32_t)(spec - policy->secrets)},
                      on_answer, loader);
}

static KM_RESULT take_seed(km_run *run, const km_keeper_answer *answer, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer seed = {.is_sensitive = true};
    KM_TRY(km_keeper_answer_read(answer, 0, &seed, err));
    if (km_buffer_len(&seed) != sizeof run->seed)
        return km_fail(err, KM_E_SYSTEM, "the keeper's answer is no seed");
    memcpy(&run->seed, km_buffer_slice(&seed).ptr, sizeof run->seed);
    return KM_OK;
}

static void on_seed(void *owner, km_keeper_answer *answer) {
    km_key_loader *loader = owner;
    km_error err;
    if (km_failed(take_seed(loader->run, answer, &err))) {
        km_error_prefix(&err, "the fakes of a lasting home");
        loader->on_done(loader, &err);
        return;
    }
    ask_for_next(loader);
}

void km_key_loader_start(km_key_loader *loader) {
    const km_run *run = loader->run;
    if (run->task->files.home != NULL && run->task->secret_count > 0)
        km_keeper_ask(run->worker->keeper, (km_keeper_request){.ask = KM_ASK_HOME_SEED}, on_seed, loader);
    else
        ask_for_next(loader);
}

void km_key_loader_cancel(km_key_loader *loader) {
    if (loader->run != NULL)
        km_keeper_cancel(loader->run->worker->keeper, loader);
}

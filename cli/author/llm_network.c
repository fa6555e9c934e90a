#include "cli/author/llm_network.h"

#include <openssl/x509_vfy.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "ca/roots.h"
#include "cli/places.h"
#include "cli/proxy_setup.h"
#include "proxy/keeper/client.h"
#include "proxy/secrets/base64.h"

/* For the answers that begin with two files. */
static KM_RESULT ask_for_files(int keeper, km_ask ask, km_buffer *first, km_buffer *second, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_TRY(km_keeper_ask_now(keeper, ask, &answer, err));
    KM_TRY(km_keeper_answer_read(&answer, 0, first, err));
    return km_keeper_answer_read(&answer, 1, second, err);
}

static KM_RESULT load_roots(int keeper, const char *system_path, km_llm_network *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer system = {0};
    KM_AUTO(km_buffer_drop) km_buffer extra = {0};
    KM_TRY(ask_for_files(keeper, KM_ASK_ROOTS, &system, &extra, err));
    if (system_path != NULL)
        KM_TRY(km_roots_add_lazily(out->roots, km_buffer_slice(&system), system_path, err));
    const char *extra_path = out->policy->upstream.ca_path;
    return extra_path != NULL ? km_roots_add(out->roots, km_buffer_slice(&extra), extra_path, err) : KM_OK;
}

static KM_RESULT load_name_sources(int keeper, km_llm_network *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer resolv_conf = {0};
    KM_TRY(ask_for_files(keeper, KM_ASK_MACHINE, &resolv_conf, &out->hosts_file, err));
    km_resolv_conf_parse(km_buffer_slice(&resolv_conf), &out->resolver);
    return KM_OK;
}

static KM_RESULT load_proxy_login(int keeper, km_buffer *authorization, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    KM_TRY(km_keeper_ask_now(keeper, KM_ASK_PROXY_AUTH, &answer, err));
    KM_TRY(km_keeper_answer_reading(&answer, &reading, err));
    KM_AUTO(km_buffer_drop) km_buffer pair = {0};
    km_secret_emit(reading.values[0], &pair);
    if (!km_slice_has(km_buffer_slice(&pair), ':'))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it must read USER:PASSWORD");
    km_buffer_add_text(authorization, "Basic ");
    km_base64_encode(km_buffer_slice(&pair), authorization);
    return KM_OK;
}

static KM_RESULT ask_keeper(int keeper, const char *roots_path, bool needs_login, km_llm_network *out,
                            km_error *err) {
    KM_TRY(load_roots(keeper, roots_path, out, err));
    KM_TRY(load_name_sources(keeper, out, err));
    if (!needs_login || !km_failed(load_proxy_login(keeper, &out->proxy_authorization, err)))
        return KM_OK;
    km_error_prefix(err, "cannot read the login for upstream.proxy");
    return (km_status){err->code};
}

KM_RESULT km_llm_network_load(const km_policy *policy, bool needs_proxy, km_llm_network *out, km_error *err) {
    *out =
        (km_llm_network){.policy = policy, .roots = km_roots_new(), .proxy_authorization.is_sensitive = true};
    const km_secret_spec *login = needs_proxy ? policy->upstream.proxy_auth : NULL;
    KM_AUTO(km_free_drop) char *roots_path = km_place_roots();
    KM_AUTO(km_exposure_drop) km_exposure exposure = {0};
    km_keeper_config config = {.policy = policy, .roots_path = roots_path, .exposure = &exposure};
    if (login != NULL && login->from.kind == KM_SOURCE_EXEC) {
        km_exposure_survey(policy, false, &exposure);
        config.job = getpgrp();
    }
    KM_AUTO(km_fd_drop) int keeper = -1;
    pid_t pid = 0;
    KM_TRY(km_keeper_start(&config, -1, &keeper, &pid, err));
    km_status status = ask_keeper(keeper, roots_path, login != NULL, out, err);
    km_fd_drop(&keeper);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return status;
}

void km_llm_network_drop(km_llm_network *network) {
    X509_STORE_free(network->roots);
    km_resolver_settings_drop(&network->resolver);
    km_buffer_drop(&network->hosts_file);
    km_buffer_drop(&network->proxy_authorization);
}

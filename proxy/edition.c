#include "proxy/edition.h"

#include <openssl/x509.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "ca/roots.h"

void km_briefing_drop(km_briefing *briefing) {
    km_policy_release(briefing->policy);
    free(briefing->roots_path);
    km_strings_drop(&briefing->hide);
    km_strings_drop(&briefing->protect);
    json_decref(briefing->accounts);
    *briefing = (km_briefing){0};
}

static KM_RESULT load_roots(km_edition *edition, const km_briefing *briefing, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_AUTO(km_buffer_drop) km_buffer extra = {0};
    KM_TRY(km_keeper_ask_now(edition->keeper_socket, KM_ASK_ROOTS, &answer, err));
    KM_TRY(km_keeper_answer_read(&answer, 0, &edition->roots_pem, err));
    KM_TRY(km_keeper_answer_read(&answer, 1, &extra, err));
    if (briefing->roots_path != NULL)
        KM_TRY(km_roots_add_lazily(edition->roots, km_buffer_slice(&edition->roots_pem), briefing->roots_path,
                                   err));
    km_buffer_add_byte(&edition->roots_pem, '\n');
    km_buffer_add(&edition->roots_pem, km_buffer_slice(&extra));
    const char *extra_path = edition->policy->upstream.ca_path;
    return extra_path != NULL ? km_roots_add(edition->roots, km_buffer_slice(&extra), extra_path, err)
                              : KM_OK;
}

static KM_RESULT load_judge_roots(km_edition *edition, km_error *err) {
    const char *path = edition->policy->judge.ca_path;
    if (path == NULL)
        return KM_OK;
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_AUTO(km_buffer_drop) km_buffer pem = {0};
    KM_TRY(km_keeper_ask_now(edition->keeper_socket, KM_ASK_JUDGE_CA, &answer, err));
    KM_TRY(km_keeper_answer_read(&answer, 0, &pem, err));
    km_slice text = km_buffer_slice(&pem);
    SHA256((const unsigned char *)text.ptr, text.len, edition->judge_roots_digest);
    return km_roots_add(edition->judge_roots, text, path, err);
}

static KM_RESULT load_lasting_ca(km_edition *edition, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_AUTO(km_buffer_drop) km_buffer certificate = {0};
    KM_AUTO(km_buffer_drop) km_buffer key = {.is_sensitive = true};
    KM_TRY(km_keeper_ask_now(edition->keeper_socket, KM_ASK_CA, &answer, err));
    KM_TRY(km_keeper_answer_read(&answer, 0, &certificate, err));
    KM_TRY(km_keeper_answer_read(&answer, 1, &key, err));
    KM_TRY(km_lasting_ca_parse(edition->policy->ca_folder, km_buffer_slice(&certificate),
                               km_buffer_slice(&key), time(NULL), &edition->lasting_ca, err));
    return km_token_keys_new(edition->lasting_ca, &edition->token_keys, err);
}

static KM_RESULT load_log_key(km_edition *edition, km_error *err) {
    KM_AUTO(km_keeper_answer_drop) km_keeper_answer answer = {0};
    KM_AUTO(km_buffer_drop) km_buffer pem = {.is_sensitive = true};
    KM_TRY(km_keeper_ask_now(edition->keeper_socket, KM_ASK_LOG_KEY, &answer, err));
    KM_TRY(km_keeper_answer_read(&answer, 0, &pem, err));
    return km_log_key_parse_private(km_buffer_slice(&pem), edition->policy->audit.sign_path,
                                    &edition->log_key, err);
}

static KM_RESULT load_files(km_edition *edition, const km_briefing *briefing, km_error *err) {
    if (edition->policy->audit.sign_path != NULL)
        KM_TRY(load_log_key(edition, err));
    if (edition->policy->ca_folder != NULL)
        KM_TRY(load_lasting_ca(edition, err));
    KM_TRY(load_judge_roots(edition, err));
    return load_roots(edition, briefing, err);
}

static km_strings copy_of(const km_strings *list) {
    km_strings copy = {0};
    for (size_t i = 0; i < list->count; i++)
        km_strings_add(&copy, km_slice_of(list->items[i]));
    return copy;
}

KM_RESULT km_edition_load(const km_briefing *briefing, int keeper_socket, km_edition **out, km_error *err) {
    km_edition *edition = KM_NEW(km_edition);
    *edition = (km_edition){.references = 1,
                            .policy = km_policy_retain(briefing->policy),
                            .hide = copy_of(&briefing->hide),
                            .protect = copy_of(&briefing->protect),
                            .accounts = json_deep_copy(briefing->accounts),
                            .roots = km_roots_new(),
                            .judge_roots = km_roots_new(),
                            .keeper_socket = keeper_socket};
    km_status status = load_files(edition, briefing, err);
    if (km_failed(status))
        km_edition_release(edition);
    else
        *out = edition;
    return status;
}

KM_RESULT km_edition_install(km_edition *edition, km_loop *loop, km_error *err) {
    KM_TRY(km_keeper_client_new(loop, edition->keeper_socket, &edition->keeper, err));
    edition->machine = (km_machine){.loop = loop, .keeper = edition->keeper};
    return KM_OK;
}

km_edition *km_edition_retain(km_edition *edition) {
    edition->references++;
    return edition;
}

void km_edition_release(km_edition *edition) {
    if (edition == NULL || --edition->references > 0)
        return;
    km_machine_drop(&edition->machine);
    km_keeper_client_free(edition->keeper);
    km_fd_drop(&edition->keeper_socket);
    X509_STORE_free(edition->roots);
    X509_STORE_free(edition->judge_roots);
    km_buffer_drop(&edition->roots_pem);
    km_lasting_ca_free(edition->lasting_ca);
    km_token_keys_free(edition->token_keys);
    km_log_key_drop(&edition->log_key);
    json_decref(edition->accounts);
    km_strings_drop(&edition->hide);
    km_strings_drop(&edition->protect);
    km_policy_release(edition->policy);
    free(edition);
}

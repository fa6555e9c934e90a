#include "cli/serve/server.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/accounts.h"
#include "cli/listen.h"
#include "cli/places.h"
#include "cli/policy_source.h"
#include "cli/proxy_setup.h"
#include "proxy/server/steering.h"

static KM_RESULT read_policy(const km_arguments *arguments, km_buffer *dossier, km_proxy_setup *setup,
                             km_error *err) {
    KM_AUTO(km_policy_drop) const km_policy *policy = NULL;
    KM_TRY(km_policy_load_dossier(arguments, dossier, &policy, err));
    if (arguments->listen != NULL && policy->ca_folder == NULL)
        return km_fail(
            err, KM_E_USAGE,
            "--listen needs a lasting CA: run 'keymoat ca init DIR', and put 'ca: DIR' in the policy");
    KM_TRY(km_proxy_setup_make(arguments, policy, true, setup, err));
    setup->proxy.briefing.accounts = km_accounts_look_up(policy);
    km_strings_adopt(&setup->proxy.briefing.hide, km_must(km_place_absolute(arguments->socket_path)));
    return KM_OK;
}

static KM_RESULT bind_doors(km_server_processes *server, const km_policy *policy, km_doors *doors,
                            km_error *err) {
    const km_arguments *arguments = server->arguments;
    if (arguments->listen != NULL)
        KM_TRY(km_listen_on(arguments->listen, "--listen", &doors->sockets[KM_DOOR_PROXY], err));
    if (arguments->metrics != NULL)
        KM_TRY(km_listen_on(arguments->metrics, "--metrics", &doors->sockets[KM_DOOR_METRICS], err));
    if (policy->judge.return_address != NULL) {
        server->return_address = km_strdup(policy->judge.return_address);
        KM_TRY(km_listen_on(server->return_address, "judge.return", &doors->sockets[KM_DOOR_RETURN], err));
    }
    return km_listen_at(arguments->socket_path, &doors->sockets[KM_DOOR_CONTROL], &server->socket_file, err);
}

static KM_RESULT start_processes(km_server_processes *server, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer dossier = {.is_sensitive = true};
    KM_AUTO(km_proxy_setup_drop) km_proxy_setup setup = KM_NO_SETUP;
    KM_AUTO(km_fd_drop) int keeper_socket = -1;
    KM_TRY(read_policy(server->arguments, &dossier, &setup, err));
    KM_TRY(km_keeper_start(&setup.keeper, -1, &keeper_socket, &server->keeper, err));
    KM_TRY(bind_doors(server, setup.keeper.policy, &setup.proxy.doors, err));
    server->has_policy_file = setup.keeper.policy->path != NULL;
    setup.proxy.workers = server->workers;
    setup.proxy.drain_ms = server->drain_ms;
    setup.proxy.argv = &server->arguments->words;
    return km_proxy_start(&setup.proxy, keeper_socket, &server->steering, &server->proxy, err);
}

KM_RESULT km_server_start(km_server_processes *server, km_error *err) {
    KM_TRY(start_processes(server, err));
    KM_AUTO(km_json_drop) json_t *outcome = NULL;
    while (outcome == NULL) {
        if (km_failed(km_inbox_fill(&server->inbox, server->steering, err)))
            return km_fail(err, KM_E_SYSTEM, "the proxy ended as it started");
        KM_TRY(km_inbox_take(&server->inbox, &outcome, err));
    }
    return km_steering_read_outcome(outcome, err);
}

static KM_RESULT check_change(const km_server_processes *server, const km_policy *policy, km_error *err) {
    if (server->has_policy_file && policy->path == NULL)
        return km_fail(err, KM_E_USAGE, "the policy that the server started with is no longer there");
    const char *wanted = policy->judge.return_address;
    if (wanted == NULL || (server->return_address != NULL && strcmp(wanted, server->return_address) == 0))
        return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "judge.return is bound when the server starts, so a new one needs a restart");
}

static KM_RESULT prepare_offer(km_server_processes *server, json_t **offer, km_fds *fds, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer dossier = {.is_sensitive = true};
    KM_AUTO(km_proxy_setup_drop) km_proxy_setup setup = KM_NO_SETUP;
    KM_TRY(read_policy(server->arguments, &dossier, &setup, err));
    KM_TRY(check_change(server, setup.keeper.policy, err));
    *fds = (km_fds){{-1, -1}, 2};
    KM_TRY(km_keeper_start(&setup.keeper, server->steering, &fds->items[0], &server->next_keeper, err));
    KM_TRY(km_memfd_of(km_buffer_slice(&dossier), &fds->items[1], err));
    *offer = km_steering_reload(&setup.proxy.briefing);
    return KM_OK;
}

KM_RESULT km_server_offer_policy(km_server_processes *server, km_error *err) {
    KM_AUTO(km_json_drop) json_t *message = NULL;
    KM_AUTO(km_fds_drop) km_fds fds = {0};
    km_status status = prepare_offer(server, &message, &fds, err);
    if (!km_failed(status))
        return km_message_send(server->steering, message, &fds, err);
    message = km_steering_outcome(status, err);
    json_object_set_new(message, "op", json_string(KM_STEER_KEEP));
    return km_message_send(server->steering, message, NULL, err);
}

KM_RESULT km_server_steer(const km_server_processes *server, const char *op, km_error *err) {
    KM_AUTO(km_json_drop) json_t *message = km_must(json_pack("{s:s}", "op", op));
    return km_message_send(server->steering, message, NULL, err);
}

void km_server_drop(km_server_processes *server) {
    km_listen_remove(server->arguments->socket_path, &server->socket_file);
    km_fd_drop(&server->steering);
    km_inbox_drop(&server->inbox);
    free(server->return_address);
}

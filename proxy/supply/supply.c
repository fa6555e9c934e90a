#include "proxy/supply/supply.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/record.h"
#include "proxy/secrets/key_room.h"

static const km_supply_ops *const types[KM_SECRET_LOGIN + 1] = {
    [KM_SECRET_PLAIN] = &km_plain_supply,
    [KM_SECRET_OAUTH2] = &km_oauth2_supply,
    [KM_SECRET_LOGIN] = &km_login_supply,
    [KM_SECRET_AWS] = &km_aws_supply,
};

KM_RESULT km_supply_open(km_run *run, const km_secret_spec *spec, km_supply **out, km_error *err) {
    bool is_login = spec == run->policy->upstream.proxy_auth || spec == run->policy->judge.auth;
    const km_supply_ops *ops = is_login ? &km_proxy_auth_supply : types[spec->type];
    if (ops == NULL)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "this version of keymoat doesn't have its type");
    *out = km_alloc(ops->size);
    **out = (km_supply){ops, run, spec, run->supplies};
    run->supplies = *out;
    return KM_OK;
}

km_supply *km_supply_of(const km_run *run, const km_secret_spec *spec) {
    km_supply *supply = run->supplies;
    while (supply != NULL && supply->spec != spec)
        supply = supply->next;
    return supply;
}

bool km_supplies_close(km_run *run) {
    for (km_supply **link = &run->supplies; *link != NULL;) {
        km_supply *supply = *link;
        if (supply->ops->is_busy != NULL && supply->ops->is_busy(supply)) {
            link = &supply->next;
            continue;
        }
        *link = supply->next;
        supply->ops->drop(supply);
        free(supply);
    }
    return run->supplies == NULL;
}

km_flow km_supply_await(km_run *run, const km_secret_spec *spec, const km_key *key, km_waiter waiter,
                        km_verdict *verdict) {
    km_supply *supply = km_supply_of(run, spec);
    km_error err;
    err.reason[0] = '\0';
    km_flow flow = supply != NULL ? supply->ops->ready(supply, key, waiter, &err) : KM_FLOW_REFUSE;
    if (flow == KM_FLOW_REFUSE)
        km_verdict_deny(verdict, KM_E_SECRET_UNAVAILABLE, "secret %s: %s", spec->name,
                        err.reason[0] != '\0' ? err.reason : "the run has stopped");
    return flow;
}

KM_RESULT km_supply_claim_room(km_supply *supply, km_secret *const *values, size_t count, km_error *err) {
    return km_keyring_claim_room(&supply->run->keyring, &supply->run->locked_memory, values, count, err);
}

bool km_supply_renew(km_supply *supply, km_key *key, km_secret *real) {
    km_run *run = supply->run;
    if (!km_keyring_renew(&run->keyring, key, real))
        return false;
    if (run->has_started) {
        KM_AUTO(km_strings_drop) km_strings pairs = {0};
        km_strings_adopt(&pairs, km_format("%s=%s", key->name, km_secret_fingerprint(key->real).text));
        km_run_record(run, "reload");
        km_record_map(run->chain, "keys", &pairs);
        km_run_commit(run, NULL);
    }
    return true;
}

void km_supply_conceal_others(km_supply *supply, const km_source *source, km_reading *reading,
                              km_key **extras) {
    for (size_t i = 1; i < source->key_count; i++) {
        if (reading->values[i] == NULL)
            continue;
        KM_AUTO(km_free_drop) char *name = km_format("%s#%s", supply->spec->name, source->items.items[i]);
        km_key *extra =
            km_keyring_conceal(&supply->run->keyring, supply->spec, name, km_reading_take(reading, i));
        if (extras != NULL)
            extras[i] = extra;
    }
}

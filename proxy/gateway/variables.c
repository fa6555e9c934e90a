#include "proxy/gateway/variables.h"

#include "base/memory.h"
#include "proxy/aws/keys.h"
#include "proxy/plan.h"

/* As in a sandbox, the client's own loopback is none of the proxy's business. */
#define LOOPBACK "localhost,127.0.0.1,::1"

static size_t key_count(const km_secret_spec *spec) {
    return spec->type == KM_SECRET_AWS ? KM_AWS_SESSION_TOKEN + 1 : 1;
}

static char *key_name(const km_secret_spec *spec, size_t item) {
    return spec->type == KM_SECRET_AWS ? km_aws_key_name(spec, item) : km_strdup(spec->name);
}

void km_token_add_shapes(km_token *token, const km_secret_spec *spec, const km_reading *reading) {
    static const km_secret_shape usual_aws[] = {
        [KM_AWS_KEY_ID] = {.prefix = "AKIA", .len = 20}, [KM_AWS_SECRET_KEY] = {.prefix = "", .len = 40}};
    for (size_t item = 0; item < key_count(spec); item++) {
        KM_AUTO(km_free_drop) char *name = key_name(spec, item);
        if (spec->type == KM_SECRET_OAUTH2 || (reading == NULL && spec->type != KM_SECRET_AWS))
            km_shapes_add(&token->shapes, name, KM_PLAIN_SHAPE);
        else if (reading == NULL && item < KM_COUNT(usual_aws))
            km_shapes_add(&token->shapes, name, usual_aws[item]);
        else if (reading != NULL && reading->values[item] != NULL)
            km_shapes_add(&token->shapes, name, km_secret_describe(reading->values[item]));
    }
}

static void add_fake(km_keyring *keyring, const km_secret_spec *spec, size_t item) {
    KM_AUTO(km_free_drop) char *name = key_name(spec, item);
    km_secret_shape shape;
    km_prefix room;
    if (!km_shapes_find(keyring->shapes, name, &shape, &room))
        return;
    KM_AUTO(km_free_drop)
    char *fake = spec->type == KM_SECRET_AWS && item == KM_AWS_KEY_ID
                     ? km_aws_fake_id(keyring->seed, name, shape)
                     : km_fake_make(keyring->seed, name, shape);
    km_keyring_add_fake(keyring, spec, name, spec->variables.items[item], km_slice_of(fake));
}

void km_token_variables(const km_task *task, const km_token *token, km_slice text, const km_seed *seed,
                        const char *proxy, km_strings *out) {
    km_strings_add(out, KM_SLICE("NO_PROXY=" LOOPBACK));
    km_strings_add(out, KM_SLICE("no_proxy=" LOOPBACK));
    km_strings_add(out, KM_SLICE("NODE_USE_ENV_PROXY=1"));

    KM_AUTO(km_keyring_drop) km_keyring keyring = {.seed = seed, .shapes = km_buffer_slice(&token->shapes)};
    for (size_t i = 0; i < task->secret_count; i++)
        for (size_t item = 0; item < key_count(task->secrets[i]); item++)
            add_fake(&keyring, task->secrets[i], item);
    km_plan_add_variables(task, &keyring, out);

    static const char *const proxy_names[] = {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"};
    for (size_t i = 0; i < KM_COUNT(proxy_names); i++)
        km_strings_adopt(out,
                         km_format("%s=http://keymoat:%.*s@%s", proxy_names[i], KM_SLICE_ARGS(text), proxy));
    km_strings_adopt(out, km_format("KEYMOAT_TOKEN=%.*s", KM_SLICE_ARGS(text)));
    km_strings_adopt(out, km_format("KEYMOAT_TOKEN_ID=%s", km_token_id_of(token).text));
}

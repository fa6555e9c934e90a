#include "sandbox/environment.h"

#include <stdlib.h>

#include "base/memory.h"
#include "ca/variables.h"
#include "sandbox/files/landmarks.h"
#include "sandbox/files/stand_ins.h"

#define JAVA_TRUST "-Djavax.net.ssl.trustStore=" KM_CERTS_FOLDER "/" KM_KEYSTORE_NAME

static const char *const standard_names[] = {"PATH", "USER", "TERM", "COLORTERM", "TZ", "LANG"};

static km_slice name_of(const char *variable) {
    km_slice rest = km_slice_of(variable);
    return km_slice_cut(&rest, '=');
}

static char **find(const km_strings *environment, km_slice name) {
    for (size_t i = 0; i < environment->count; i++)
        if (km_slice_eq(name_of(environment->items[i]), name))
            return &environment->items[i];
    return NULL;
}

const char *km_environment_get(const km_strings *environment, const char *name) {
    char **variable = find(environment, km_slice_of(name));
    const char *equals = variable != NULL ? strchr(*variable, '=') : NULL;
    return equals != NULL ? equals + 1 : NULL;
}

/* Takes `variable` over. */
static void put(km_strings *environment, char *variable) {
    char **old = find(environment, name_of(variable));
    if (old == NULL) {
        km_strings_adopt(environment, variable);
        return;
    }
    free(*old);
    *old = variable;
}

static bool passes(const char *variable, const km_strings *pass) {
    if (strchr(variable, '=') == NULL)
        return false;
    KM_AUTO(km_free_drop) char *name = km_slice_dup(name_of(variable));
    for (size_t i = 0; i < KM_COUNT(standard_names); i++)
        if (strcmp(name, standard_names[i]) == 0)
            return true;
    return km_slice_starts(km_slice_of(name), KM_SLICE("LC_")) || km_strings_has(pass, name);
}

static void put_ca_variables(km_strings *out) {
    KM_AUTO(km_strings_drop) km_strings variables = {0};
    km_ca_variables_add(KM_CERTS_FOLDER "/" KM_BUNDLE_NAME, KM_CERTS_FOLDER "/" KM_CA_NAME, &variables);
    for (size_t i = 0; i < variables.count; i++)
        put(out, km_strdup(variables.items[i]));
    put(out, km_strdup("UV_NATIVE_TLS=1"));
    const char *passed = km_environment_get(out, "JAVA_TOOL_OPTIONS");
    put(out, passed != NULL ? km_format("JAVA_TOOL_OPTIONS=%s " JAVA_TRUST, passed)
                            : km_strdup("JAVA_TOOL_OPTIONS=" JAVA_TRUST));
}

void km_environment_compose(char *const *outer, const char *home, const km_strings *pass,
                            const km_strings *set, km_strings *out) {
    put(out, km_strdup("PATH=/usr/local/bin:/usr/bin:/bin"));
    for (; *outer != NULL; outer++)
        if (passes(*outer, pass))
            put(out, km_strdup(*outer));
    put(out, km_format("HOME=%s", home));
    put_ca_variables(out);
    put(out, km_strdup("GIT_CONFIG_SYSTEM=" KM_OWN_FOLDER "/" KM_GIT_CONFIG_NAME));
    for (size_t i = 0; i < set->count; i++)
        put(out, km_strdup(set->items[i]));
}

#include "proxy/accounts.h"

static bool is_id(const json_t *value, uid_t id) {
    return json_is_integer(value) && json_integer_value(value) == (json_int_t)id;
}

uid_t km_accounts_own_id(const km_accounts *accounts) {
    const json_t *first = json_object_iter_value(json_object_iter((json_t *)accounts));
    return json_is_integer(first) ? (uid_t)json_integer_value(first) : (uid_t)-1;
}

const char *km_accounts_name_of(const km_accounts *accounts, uid_t id) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)accounts, name, value) {
        if (is_id(value, id))
            return name;
    }
    return NULL;
}

bool km_accounts_include(const km_accounts *accounts, const km_strings *names, uid_t id) {
    for (size_t i = 0; i < names->count; i++)
        if (is_id(json_object_get(accounts, names->items[i]), id))
            return true;
    return names->count == 0 && id == km_accounts_own_id(accounts);
}

#include "cli/accounts.h"

#include <pwd.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static void add(km_accounts *accounts, const char *name, uid_t id) {
    if (json_object_get(accounts, name) == NULL && json_object_set_new(accounts, name, json_integer(id)) < 0)
        km_out_of_memory();
}

/* By its name first, which is what the log then calls it. */
static void add_id(km_accounts *accounts, uid_t id) {
    const struct passwd *account = getpwuid(id);
    if (account != NULL && km_text_is_utf8(km_slice_of(account->pw_name)))
        add(accounts, account->pw_name, id);
    KM_AUTO(km_free_drop) char *number = km_format("%u", id);
    add(accounts, number, id);
}

static void add_named(km_accounts *accounts, const km_strings *names, const char *place) {
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        uint64_t id = 0;
        const struct passwd *account = NULL;
        if (json_object_get(accounts, name) != NULL)
            continue;
        if (km_slice_number(km_slice_of(name), (uid_t)-2, &id)) {
            add_id(accounts, (uid_t)id);
            add(accounts, name, (uid_t)id);
        } else if ((account = getpwnam(name)) != NULL) {
            add(accounts, name, account->pw_uid);
        } else {
            km_say("warning: %s names the user %s, whom this machine doesn't have", place, name);
        }
    }
}

km_accounts *km_accounts_look_up(const km_policy *policy) {
    km_accounts *accounts = km_must(json_object());
    add_id(accounts, geteuid());
    if (policy == NULL)
        return accounts;
    add_named(accounts, &policy->admins, "'admins'");
    for (size_t i = 0; i < policy->task_count; i++)
        add_named(accounts, &policy->tasks[i].users, policy->tasks[i].title);
    return accounts;
}

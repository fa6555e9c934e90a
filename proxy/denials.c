#include "proxy/denials.h"

#include <stdlib.h>

#include "base/control/message.h"
#include "base/memory.h"

enum { MAX_ENTRIES = 64 };

typedef struct km_denial_entry {
    km_code code;
    km_host host;
    uint16_t port;
    uint64_t count;
    size_t order;
    char *name; /* NULL for a host */
    char *reason, *option;
} entry;

/* There is none for a request that carried a fake: that is what theft looks like. */
static char *option_for(const km_denial *denial) {
    km_code code = denial->verdict->code;
    if (denial->carried_fake && code != KM_E_PRIVATE_ADDRESS && code != KM_E_PORT_NOT_ALLOWED)
        return NULL;
    const km_address *address = denial->private_address;
    if (address == NULL && denial->host != NULL && denial->host->is_literal)
        address = &denial->host->address;
    if (code == KM_E_PRIVATE_ADDRESS && address != NULL)
        return km_format("--private %s/%d", km_address_format(address).text,
                         km_address_is_v4(address) ? 32 : 128);
    if (denial->host == NULL || (code != KM_E_HOST_NOT_ALLOWED && code != KM_E_PORT_NOT_ALLOWED))
        return NULL;
    bool is_usual_port = code == KM_E_HOST_NOT_ALLOWED && (denial->port == 80 || denial->port == 443);
    KM_AUTO(km_buffer_drop) km_buffer target = {0};
    km_authority_format(denial->host, is_usual_port ? 0 : denial->port, &target);
    return km_format("--allow %s", km_buffer_text(&target));
}

static bool has_name(const entry *known, const char *name) {
    return known->name == NULL || name == NULL ? known->name == name : strcmp(known->name, name) == 0;
}

/* Each package has its own reason. */
static bool is_about_same(const entry *known, const km_denial *denial) {
    return has_name(known, denial->name) &&
           (known->code != KM_E_PACKAGE_NOT_ALLOWED || strcmp(known->reason, denial->verdict->reason) == 0);
}

void km_denials_add(km_denials *denials, const km_denial *denial) {
    static const km_host unknown = {.text = "(unknown)", .len = 9};
    const km_host *host = denial->host != NULL ? denial->host : &unknown;
    for (size_t i = 0; i < denials->count; i++) {
        entry *known = &denials->entries[i];
        if (known->code == denial->verdict->code && known->port == denial->port &&
            km_host_eq(&known->host, host) && is_about_same(known, denial)) {
            known->count++;
            return;
        }
    }
    if (denials->count == MAX_ENTRIES) {
        denials->unlisted++;
        return;
    }
    denials->entries = km_resize(denials->entries, denials->count + 1, sizeof(entry));
    denials->entries[denials->count] = (entry){.code = denial->verdict->code,
                                               .host = *host,
                                               .port = denial->port,
                                               .count = 1,
                                               .order = denials->count,
                                               .name = denial->name != NULL ? km_strdup(denial->name) : NULL,
                                               .reason = km_strdup(denial->verdict->reason),
                                               .option = option_for(denial)};
    denials->count++;
}

void km_denials_add_hidden(km_denials *denials, const char *reason) {
    char **hidden = denials->hidden;
    size_t place = 0;
    while (place + 1 < KM_COUNT(denials->hidden) && hidden[place] != NULL &&
           strcmp(hidden[place], reason) != 0)
        place++;
    free(hidden[place]);
    memmove(hidden + 1, hidden, place * sizeof *hidden);
    hidden[0] = km_strdup(reason);
}

/* A denied lookup says nothing new once a connection to that host was denied as well. */
static bool is_implied(const km_denials *denials, const entry *lookup) {
    for (size_t i = 0; lookup->port == 0 && lookup->name == NULL && i < denials->count; i++)
        if (denials->entries[i].port != 0 && km_host_eq(&denials->entries[i].host, &lookup->host))
            return true;
    return false;
}

static int most_frequent_first(const void *first, const void *second) {
    const entry *a = first;
    const entry *b = second;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static json_t *masked(const km_mask *mask, km_slice text) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    return km_json_from_bytes(km_mask_apply(mask, text, &scratch));
}

static json_t *describe(const entry *denial, const km_mask *mask) {
    KM_AUTO(km_buffer_drop) km_buffer target = {0};
    if (denial->name != NULL)
        km_buffer_add_text(&target, denial->name);
    else
        km_authority_format(&denial->host, denial->port, &target);
    return km_must(json_pack("{s:s, s:I, s:o, s:o, s:o*}", "code", km_code_name(denial->code), "count",
                             (json_int_t)denial->count, "target", masked(mask, km_buffer_slice(&target)),
                             "reason", masked(mask, km_slice_of(denial->reason)), "option",
                             denial->option != NULL ? masked(mask, km_slice_of(denial->option)) : NULL));
}

void km_denials_report(km_denials *denials, const km_mask *mask, json_t *reply) {
    if (denials->count > 0)
        qsort(denials->entries, denials->count, sizeof(entry), most_frequent_first);
    json_t *list = km_must(json_array());
    for (size_t i = 0; i < denials->count; i++)
        if (!is_implied(denials, &denials->entries[i]))
            json_array_append_new(list, describe(&denials->entries[i], mask));
    json_object_set_new(reply, "denials", list);
    json_object_set_new(reply, "more", json_integer((json_int_t)denials->unlisted));
    if (denials->hidden[0] == NULL)
        return;
    json_t *hidden = km_must(json_array());
    for (size_t i = 0; i < KM_COUNT(denials->hidden) && denials->hidden[i] != NULL; i++)
        json_array_append_new(hidden, masked(mask, km_slice_of(denials->hidden[i])));
    json_object_set_new(reply, "hidden", hidden);
}

void km_denials_drop(km_denials *denials) {
    for (size_t i = 0; i < denials->count; i++) {
        free(denials->entries[i].name);
        free(denials->entries[i].reason);
        free(denials->entries[i].option);
    }
    for (size_t i = 0; i < KM_COUNT(denials->hidden); i++)
        free(denials->hidden[i]);
    free(denials->entries);
    *denials = (km_denials){0};
}

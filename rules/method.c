#include "rules/method.h"

#include "base/macros.h"

/* The first four are in the order of the KM_METHOD_ constants. */
static const char *const names[] = {
    "GET",      "HEAD",      "TRACE",  "TRACK",       "POST",       "PUT",      "PATCH",  "DELETE",
    "OPTIONS",  "CONNECT",   "QUERY",  "ACL",         "BIND",       "CHECKOUT", "COPY",   "LINK",
    "LOCK",     "M-SEARCH",  "MERGE",  "MKACTIVITY",  "MKCALENDAR", "MKCOL",    "MOVE",   "NOTIFY",
    "PROPFIND", "PROPPATCH", "PURGE",  "REBIND",      "REPORT",     "SEARCH",   "SOURCE", "SUBSCRIBE",
    "UNBIND",   "UNLINK",    "UNLOCK", "UNSUBSCRIBE",
};

km_methods km_method_find(km_slice name) {
    for (size_t i = 0; i < KM_COUNT(names); i++)
        if (km_slice_eq_nocase(name, km_slice_of(names[i])))
            return (km_methods)1 << i;
    return 0;
}

km_hint km_method_hint(km_slice typed) {
    return km_hint_among(typed, names, KM_COUNT(names));
}

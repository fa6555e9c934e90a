/* An exchange that a `registry` rule has a say in. Names were settled with the verdict; this is the rest. */
#pragma once

#include "proxy/exchange_state.h"
#include "proxy/fetch.h"
#include "proxy/registry/intake.h"
#include "proxy/registry/stock.h"

typedef struct km_order {
    km_exchange *exchange;
    size_t charged;
    km_package_demand demand;
    bool is_escalated; /* so that it gets no further than its record without an approval */
    km_head request;   /* what the registry gets in place of the client's */
    km_buffer target;
    km_page_form form; /* that the client wants */

    /* Of a download. */
    km_buffer key;
    bool is_listed, has_asked;
    int64_t published_s;

    /* The package's page, from the response or else a lookup; and the JSON API's, for its dates. */
    km_intake *page, *dates;
    km_releases listing;
    km_fetch *lookup;
    km_filter lookup_filter;
    km_job lookup_job;

    km_filter filter;
    km_buffer answer;
    km_job answer_job;
} km_order;

static inline km_site km_exchange_site(const km_exchange *exchange) {
    return (km_site){exchange->origin.host, exchange->origin.port, exchange->origin.is_tls};
}

/* exchange_registry.c */
/* The first comes before the record. The second may ask the registry, and so comes after it. */
km_stage km_stage_suit_registry, km_stage_check_package;
/* After km_decide_request: decides again if a registry has linked or redirected to this URL. */
void km_exchange_decide_linked(km_exchange *exchange, const km_request_facts *facts);
/* After a reload, with its verdict: refuses if the rules ask more than the exchange is being held to. */
km_flow km_exchange_review_registry(km_exchange *exchange);
KM_RESULT km_order_charge(km_order *order, km_error *err);
/* Lets go of its documents and stops its work. Also for NULL, as is the next. */
void km_order_rest(km_order *order);
void km_order_free(km_order *order);

/* exchange_registry_lookup.c */
/* Puts the fields that ask for a document with dates in it at `out`, and returns their number. */
enum { KM_ORDER_OWN_FIELDS = 2 };
size_t km_order_ask_for(km_page_form form, km_field *out);
km_page_form km_order_page_form(const km_order *order);
/* Asks for the page. Then the exchange is advanced, or refused. */
void km_order_look_up(km_order *order);
void km_order_stop_lookup(km_order *order);
km_intake_fn km_order_on_page;

/* exchange_registry_answer.c */
/* Does the registry's answer have to be read, and written anew? */
bool km_order_rewrites_answer(const km_order *order);
/* Before the scrubber's, so that it comes after it. */
void km_exchange_add_registry_filter(km_exchange *exchange);
/* With the listing complete. */
void km_order_answer(km_order *order);
/* The client has room again. Also for NULL. */
void km_order_wake(km_order *order);

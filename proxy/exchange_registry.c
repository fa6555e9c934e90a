/* The stages that hold a request to its `registry` rules. */
#include "proxy/exchange_registry.h"

#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "proxy/secrets/credential.h"

/* A private registry may let a version be published again. */
enum { PAGE_LIFE_MS = 10 * 60 * 1000 };

static bool add_url_key(const km_exchange *exchange, km_buffer *key) {
    km_site site = km_exchange_site(exchange);
    return km_url_add_key(&site, exchange->request->target, key);
}

/* What a listing knows the file by. A file's metadata goes with the file. */
static void add_release_key(const km_exchange *exchange, const km_package_demand *demand, km_buffer *key) {
    const km_slice suffix = KM_SLICE(".metadata");
    if (demand->registry.type == KM_REGISTRY_NPM) {
        km_buffer_add_text(key, demand->package.release);
        return;
    }
    km_site site = km_exchange_site(exchange);
    km_slice path = km_head_path(exchange->request);
    km_slice query = km_slice_skip(exchange->request->target, path.len);
    path.len -= km_slice_ends(path, suffix) ? suffix.len : 0;
    KM_AUTO(km_buffer_drop) km_buffer target = {0};
    km_buffer_format(&target, "%.*s%.*s", KM_SLICE_ARGS(path), KM_SLICE_ARGS(query));
    km_url_add_key(&site, km_buffer_slice(&target), key); /* if it fails, the key is no file's */
}

static const km_redirect *find_redirect(const km_exchange *exchange) {
    KM_AUTO(km_buffer_drop) km_buffer key = {0};
    const km_stock *stock = exchange->run->stock;
    return stock->redirect_count > 0 && add_url_key(exchange, &key)
               ? km_stock_find_redirect(stock, km_buffer_slice(&key))
               : NULL;
}

/* Of the indexes that keep files on this host, the one that is known to list it, or else any. */
static bool find_index(const km_exchange *exchange, km_package_demand *demand) {
    const km_stock *stock = exchange->run->stock;
    km_site site = km_exchange_site(exchange);
    bool is_found = false;
    for (size_t i = 0; i < stock->site_count; i++) {
        if (!km_site_eq(&stock->sites[i].site, &site) ||
            !km_pypi_read_sent_file(exchange->facts.path, &demand->package))
            continue;
        is_found = true;
        demand->registry = stock->sites[i].registry;
        KM_AUTO(km_buffer_drop) km_buffer key = {0};
        add_release_key(exchange, demand, &key);
        int64_t unused = 0;
        if (km_stock_find(stock, demand, km_buffer_slice(&key), UINT64_MAX, &unused))
            break;
    }
    return is_found;
}

static bool decide_linked(const km_exchange *exchange, const km_request_facts *facts,
                          km_package_demand *demand, km_verdict *verdict) {
    if (exchange->run->stock == NULL)
        return false;
    const km_redirect *redirect = find_redirect(exchange);
    if (redirect != NULL)
        *demand = redirect->demand;
    return (redirect != NULL || find_index(exchange, demand)) &&
           km_decide_linked_file(exchange->run->task, facts, exchange->swap.key_count > 0, demand, verdict);
}

static bool is_under_registry(const km_exchange *exchange) {
    return (exchange->verdict.conditions & KM_CONDITION_REGISTRY) != 0;
}

void km_exchange_decide_linked(km_exchange *exchange, const km_request_facts *facts) {
    km_package_demand demand;
    if (!is_under_registry(exchange))
        decide_linked(exchange, facts, &demand, &exchange->verdict);
}

static km_flow find_demand(km_exchange *exchange, km_package_demand *demand) {
    km_verdict unused;
    if (km_registry_demand(exchange->run->task, &exchange->facts, demand) ||
        decide_linked(exchange, &exchange->facts, demand, &unused))
        return KM_FLOW_NEXT;
    return km_refuse(exchange, KM_E_PACKAGE_NOT_ALLOWED,
                     "the request is for no package of the registry at %s", exchange->origin.host.text);
}

static bool is_about_package(const km_package_demand *demand) {
    return demand->package.part != KM_PACKAGE_SERVICE && demand->package.part != KM_PACKAGE_AUDIT;
}

km_flow km_stage_suit_registry(km_exchange *exchange) {
    if (!is_under_registry(exchange))
        return KM_FLOW_NEXT;
    const km_head *request = exchange->request;
    km_package_demand demand;
    if (find_demand(exchange, &demand) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    if (request->upgrade.len > 0)
        return km_refuse(exchange, KM_E_UPGRADE_NOT_ALLOWED, "a registry has no use for a WebSocket");
    bool has_content = request->has_body && !(request->has_length && request->length == 0);
    if (has_content && demand.package.part != KM_PACKAGE_AUDIT)
        return km_refuse(exchange, KM_E_PACKAGE_NOT_ALLOWED, "a read from a registry can't have a body");
    if (!is_about_package(&demand))
        return KM_FLOW_NEXT;
    km_order *order = exchange->order = KM_NEW(km_order);
    order->exchange = exchange;
    order->demand = demand;
    order->is_escalated = exchange->verdict.decision == KM_ESCALATE;
    km_error err;
    return km_exchange_flow(exchange, km_order_charge(order, &err), &err);
}

km_flow km_exchange_review_registry(km_exchange *exchange) {
    km_package_demand demand;
    if (!is_under_registry(exchange))
        return KM_FLOW_NEXT;
    if (find_demand(exchange, &demand) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    const km_order *order = exchange->order;
    if (!is_about_package(&demand) || demand.min_age_ms <= (order != NULL ? order->demand.min_age_ms : 0))
        return KM_FLOW_NEXT;
    return km_refuse(exchange, KM_E_PACKAGE_NOT_ALLOWED,
                     "rule %s now has a longer min_age than %s was checked for; ask for it again",
                     demand.rule, demand.package.name);
}

static km_page_form form_wanted(const km_order *order) {
    const km_field *accept = km_fields_find(order->exchange->request->fields, KM_SLICE("accept"));
    km_page_form form = km_order_page_form(order);
    bool reads_json = accept != NULL && km_slice_contains(accept->value, KM_SLICE("+json"));
    return form == KM_PAGE_SIMPLE_JSON && !reads_json ? KM_PAGE_HTML : form;
}

/* A registry may build its links from a field such as X-Forwarded-Host, and the sandbox must not choose where
 * they lead. A page that is to be rewritten must come whole, so nothing asks for a part or a 304. */
static bool is_passed_on(const km_order *order, size_t index) {
    static const km_slice always[] = {KM_SLICE_INIT("user-agent"), KM_SLICE_INIT("cookie")};
    static const km_slice unless_rewritten[] = {
        KM_SLICE_INIT("accept"),       KM_SLICE_INIT("accept-encoding"),   KM_SLICE_INIT("range"),
        KM_SLICE_INIT("if-range"),     KM_SLICE_INIT("if-modified-since"), KM_SLICE_INIT("if-none-match"),
        KM_SLICE_INIT("cache-control")};
    const km_exchange *exchange = order->exchange;
    const km_field *field = &exchange->request->fields.items[index];
    for (size_t i = 0; i < exchange->swap.field_count; i++)
        if (exchange->swap.field_indexes[i] == index)
            return true;
    return km_is_credential_header(field->name, km_slice_eq_nocase) ||
           km_field_is_among(field, always, KM_COUNT(always)) ||
           (!km_order_rewrites_answer(order) &&
            km_field_is_among(field, unless_rewritten, KM_COUNT(unless_rewritten)));
}

/* One version's document has no date, so it is cut from the page. Only a link's own query is kept. */
static void narrow_target(km_order *order) {
    const km_exchange *exchange = order->exchange;
    const km_package_demand *demand = &order->demand;
    km_slice path = km_head_path(exchange->request);
    if (demand->package.part == KM_PACKAGE_VERSION && km_order_rewrites_answer(order))
        km_registry_add_page_path(&demand->registry, demand->package.name, &order->target);
    else
        km_buffer_add(&order->target, path);
    bool is_link = demand->package.part == KM_PACKAGE_FILE &&
                   (demand->registry.type == KM_REGISTRY_PYPI || find_redirect(exchange) != NULL);
    if (is_link || exchange->swap.is_in_query)
        km_buffer_add(&order->target, km_slice_skip(exchange->request->target, path.len));
}

static KM_RESULT narrow_request(km_order *order, km_error *err) {
    km_exchange *exchange = order->exchange;
    km_fields sent = exchange->request->fields;
    km_fields kept = {km_resize(NULL, sent.count + KM_ORDER_OWN_FIELDS, sizeof(km_field)), 0};
    for (size_t i = 0; i < sent.count && kept.count < KM_HEAD_MAX_FIELDS - KM_ORDER_OWN_FIELDS; i++)
        if (is_passed_on(order, i))
            kept.items[kept.count++] = sent.items[i];
    if (km_order_rewrites_answer(order))
        kept.count += km_order_ask_for(km_order_page_form(order), kept.items + kept.count);
    order->form = form_wanted(order);
    narrow_target(order);
    order->request = *exchange->request;
    order->request.fields = kept;
    order->request.target = km_buffer_slice(&order->target);
    exchange->request = &order->request;
    KM_TRY(km_swap_find(&exchange->run->keyring, exchange->request, &exchange->swap, err));
    return km_order_charge(order, err);
}

static bool is_same_release(const km_package_demand *a, const km_package_demand *b) {
    return km_registry_eq(&a->registry, &b->registry) && strcmp(a->package.name, b->package.name) == 0 &&
           strcmp(a->package.release, b->package.release) == 0;
}

/* From another host the page can't be read again with the client's credentials, so there it never expires. */
static bool recall(km_order *order) {
    const km_exchange *exchange = order->exchange;
    const km_package_demand *demand = &order->demand;
    const km_redirect *redirect = find_redirect(exchange);
    bool is_at_home = km_host_eq(&demand->registry.host, &exchange->origin.host);
    if (redirect != NULL && is_same_release(&redirect->demand, demand)) {
        order->published_s = redirect->published_s;
        return order->is_listed = true;
    }
    order->is_listed = km_stock_find(exchange->run->stock, demand, km_buffer_slice(&order->key),
                                     is_at_home ? PAGE_LIFE_MS : UINT64_MAX, &order->published_s);
    return order->is_listed && (order->published_s != 0 || demand->min_age_ms == 0);
}

static km_flow check_download(km_order *order) {
    km_exchange *exchange = order->exchange;
    const km_package_demand *demand = &order->demand;
    bool is_npm = demand->registry.type == KM_REGISTRY_NPM;
    if (is_npm && demand->min_age_ms == 0)
        return KM_FLOW_NEXT;
    if (km_buffer_len(&order->key) == 0)
        add_release_key(exchange, demand, &order->key);
    if (!order->has_asked && !recall(order)) {
        km_order_look_up(order);
        return KM_FLOW_WAIT;
    }
    km_error why;
    if (!order->is_listed && !is_npm)
        km_error_set(&why, KM_E_PACKAGE_NOT_ALLOWED, "the index at %s doesn't list %s at this URL",
                     demand->registry.host.text, demand->package.release);
    else if (!km_package_is_old_enough(demand, order->published_s, time(NULL)))
        km_package_explain_age(demand, km_slice_of(demand->package.release), order->published_s, &why);
    else
        return KM_FLOW_NEXT;
    return km_exchange_flow(exchange, (km_status){why.code}, &why);
}

km_flow km_stage_check_package(km_exchange *exchange) {
    km_order *order = exchange->order;
    if (order == NULL)
        return KM_FLOW_NEXT;
    km_stock_of(exchange->run);
    km_error err;
    if (exchange->request != &order->request && km_failed(narrow_request(order, &err)))
        return km_refuse(exchange, err.code, "%s", err.reason);
    return order->demand.package.part == KM_PACKAGE_FILE ? check_download(order) : KM_FLOW_NEXT;
}

static void charge(km_order *order) {
    km_share_charge(&order->exchange->run->share, &order->charged,
                    sizeof *order + order->request.fields.count * sizeof(km_field) + order->target.capacity +
                        order->key.capacity + order->listing.bytes + order->answer.capacity);
}

KM_RESULT km_order_charge(km_order *order, km_error *err) {
    charge(order);
    return km_share_is_overdrawn(&order->exchange->run->share)
               ? km_fail(err, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON)
               : KM_OK;
}

void km_order_rest(km_order *order) {
    if (order == NULL)
        return;
    km_order_stop_lookup(order);
    km_job_cancel(&order->answer_job);
    km_releases_drop(&order->listing);
    km_intake_drop(&order->page);
    km_intake_drop(&order->dates);
    km_buffer_drop(&order->answer);
    charge(order);
}

void km_order_free(km_order *order) {
    if (order == NULL)
        return;
    km_order_rest(order);
    km_share_charge(&order->exchange->run->share, &order->charged, 0);
    order->exchange->order = NULL;
    km_buffer_drop(&order->target);
    km_buffer_drop(&order->key);
    free(order->request.fields.items);
    free(order);
}

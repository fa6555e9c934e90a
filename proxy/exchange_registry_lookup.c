/* Gets the list of a package's releases with their dates, by keymoat's own requests where it must. */
#include <time.h>

#include "proxy/exchange_registry.h"

enum { MAX_LOOKUPS = 16, LOOKUP_TIMEOUT_MS = 120000, OK = 200, TOO_MANY_REQUESTS = 429, SERVER_ERROR = 500 };

km_page_form km_order_page_form(const km_order *order) {
    const km_package_demand *demand = &order->demand;
    return demand->registry.type == KM_REGISTRY_PYPI && demand->package.part != KM_PACKAGE_API
               ? KM_PAGE_SIMPLE_JSON
               : KM_PAGE_JSON;
}

/* npm's abbreviated document has no dates, and nor has PyPI's HTML. */
size_t km_order_ask_for(km_page_form form, km_field *out) {
    out[0] =
        (km_field){.name = KM_SLICE("accept"),
                   .value = km_slice_of(form == KM_PAGE_JSON
                                            ? "application/json"
                                            : "application/vnd.pypi.simple.v1+json, "
                                              "application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01")};
    out[1] = (km_field){.name = KM_SLICE("accept-encoding"), .value = KM_SLICE("gzip")};
    return KM_ORDER_OWN_FIELDS;
}

static void conclude(km_order *order) {
    km_stock *stock = order->exchange->run->stock;
    km_intake_drop(&order->dates);
    km_stock_add_sites(stock, &order->listing);
    if (order->demand.package.part != KM_PACKAGE_API)
        km_stock_add_page(stock, &order->listing);
    if (order->demand.package.part != KM_PACKAGE_FILE) {
        km_order_answer(order);
        return;
    }
    order->has_asked = true;
    order->published_s = 0;
    order->is_listed =
        km_stock_find(stock, &order->demand, km_buffer_slice(&order->key), UINT64_MAX, &order->published_s);
    km_order_rest(order);
    km_exchange_advance(order->exchange);
}

static km_intake *intake_of(const km_order *order) {
    return order->dates != NULL ? order->dates : order->page;
}

static KM_RESULT on_lookup_head(km_filter *filter, km_head *head, km_error *err) {
    km_order *order = KM_OWNER(filter, km_order, lookup_filter);
    if (head->status == OK)
        return km_intake_begin(intake_of(order), head, err);
    bool may_pass = head->status == TOO_MANY_REQUESTS || head->status >= SERVER_ERROR;
    return km_fail(err, may_pass ? KM_E_UPSTREAM_PROTOCOL : KM_E_PACKAGE_NOT_ALLOWED,
                   "%s can't be checked, since %s answered %u when asked for its releases",
                   order->demand.package.name, order->demand.registry.host.text, head->status);
}

static KM_RESULT on_lookup_body(km_filter *filter, km_slice data, km_error *err) {
    return km_intake_add(intake_of(KM_OWNER(filter, km_order, lookup_filter)), data, err);
}

static void give_up_place(km_order *order) {
    km_run *run = order->exchange->run;
    order->lookup = NULL;
    run->stock->lookups--;
    km_queue_wake(&run->stock->waiting, &run->worker->loop);
}

static void on_looked_up(void *owner, const km_fetch_answer *answer) {
    km_order *order = owner;
    give_up_place(order);
    if (answer->error.code == KM_E_NONE)
        km_intake_end(intake_of(order));
    else if (order->dates != NULL && answer->error.code == KM_E_PACKAGE_NOT_ALLOWED)
        conclude(order); /* it has no such API, and so no dates */
    else
        km_exchange_refuse(order->exchange, &answer->error);
}

/* They were allowed to go where the client's request goes, so only there do they go. */
static void add_credentials(const km_order *order, km_head *head, km_buffer *target) {
    static const km_slice others[] = {KM_SLICE_INIT("user-agent"),      KM_SLICE_INIT("accept"),
                                      KM_SLICE_INIT("accept-encoding"), KM_SLICE_INIT("range"),
                                      KM_SLICE_INIT("if-range"),        KM_SLICE_INIT("if-modified-since"),
                                      KM_SLICE_INIT("if-none-match"),   KM_SLICE_INIT("cache-control")};
    km_site site = km_exchange_site(order->exchange);
    const km_registry *registry = &order->demand.registry;
    const km_head *request = &order->request;
    if (!km_site_eq(&site, &(km_site){registry->host, registry->port, registry->is_tls}))
        return;
    for (size_t i = 0; i < request->fields.count; i++)
        if (!km_field_is_among(&request->fields.items[i], others, KM_COUNT(others)))
            head->fields.items[head->fields.count++] = request->fields.items[i];
    if (order->exchange->swap.is_in_query)
        km_buffer_add(target, km_slice_skip(request->target, km_head_path(request).len));
}

/* It needs no `allow` rule, but the sandbox chose the name in it, so the other rules hold. */
static KM_RESULT check_lookup(const km_order *order, km_slice path, km_error *err) {
    km_request_facts facts = km_registry_request(&order->demand.registry, path);
    km_verdict verdict;
    km_decide_request(order->exchange->run->task, &facts, &verdict);
    bool needs_approval = verdict.decision == KM_ESCALATE && verdict.rule[0] != '\0' && !order->is_escalated;
    if (verdict.code != KM_E_DENIED_BY_RULE && !needs_approval)
        return KM_OK;
    return km_fail(err, KM_E_PACKAGE_NOT_ALLOWED,
                   "%s can't be checked, since rule %s %s its list of releases", order->demand.package.name,
                   verdict.rule, needs_approval ? "wants approval for" : "denies");
}

static KM_RESULT send_lookup(km_order *order, km_error *err) {
    static const km_filter_ops ops = {.head = on_lookup_head, .body = on_lookup_body};
    km_run *run = order->exchange->run;
    const km_registry *registry = &order->demand.registry;
    KM_AUTO(km_buffer_drop) km_buffer target = {0};
    bool is_api = order->dates != NULL;
    (is_api ? km_registry_add_api_path : km_registry_add_page_path)(registry, order->demand.package.name,
                                                                    &target);
    KM_TRY(check_lookup(order, km_buffer_slice(&target), err));
    km_field fields[KM_HEAD_MAX_FIELDS];
    km_head head = {
        .fields = {fields, km_order_ask_for(is_api ? KM_PAGE_JSON : km_order_page_form(order), fields)}};
    add_credentials(order, &head, &target);
    head.target = km_buffer_slice(&target);
    km_swap swap;
    KM_TRY(km_swap_find(&run->keyring, &head, &swap, err));
    KM_AUTO(km_swapped_drop) km_swapped swapped = {0};
    km_swap_apply(&run->keyring, &swap, &head, &swapped);
    order->lookup_filter.ops = &ops;
    km_fetch_request request = {.host = &registry->host,
                                .port = registry->port,
                                .is_tls = registry->is_tls,
                                .method = KM_SLICE("GET"),
                                .target = head.target,
                                .fields = head.fields,
                                .purpose = "a registry rule needs the list of a package's releases",
                                .secret = swap.key_count > 0 ? swap.keys[0]->spec->name : NULL,
                                .timeout_ms = LOOKUP_TIMEOUT_MS,
                                .reader = &order->lookup_filter,
                                .is_charged = true};
    order->lookup = km_fetch_start(run, &request, on_looked_up, order);
    run->stock->lookups++;
    return KM_OK;
}

static void on_turn_to_ask(km_job *job) {
    km_order *order = KM_OWNER(job, km_order, lookup_job);
    km_stock *stock = order->exchange->run->stock;
    km_error err;
    if (stock->lookups == MAX_LOOKUPS)
        km_queue_add(&stock->waiting, job);
    else if (km_failed(send_lookup(order, &err)))
        km_exchange_refuse(order->exchange, &err);
}

static void ask(km_order *order, km_intake **intake, km_intake_fn *on_done) {
    km_run *run = order->exchange->run;
    *intake = km_intake_new(&run->share, &order->demand, on_done, order);
    order->lookup_job.run = on_turn_to_ask;
    km_defer(&run->worker->loop, KM_PHASE_WORK, &order->lookup_job);
}

static void on_dates(void *owner, const km_error *failure) {
    km_order *order = owner;
    if (failure != NULL) {
        km_exchange_refuse(order->exchange, failure);
        return;
    }
    km_releases_take_dates(&order->listing, km_intake_outline(order->dates));
    conclude(order);
}

static KM_RESULT read_listing(km_order *order, km_error *err) {
    const km_package_demand *demand = &order->demand;
    KM_AUTO(km_buffer_drop) km_buffer path = {0};
    if (demand->package.part == KM_PACKAGE_FILE)
        km_registry_add_page_path(&demand->registry, demand->package.name, &path);
    else
        km_buffer_add(&path, km_head_path(&order->request));
    order->listing =
        (km_releases){.demand = demand, .page = km_intake_outline(order->page), .now_s = time(NULL)};
    KM_TRY(km_releases_read(&order->listing, km_buffer_slice(&path), err));
    return km_order_charge(order, err);
}

void km_order_on_page(void *owner, const km_error *failure) {
    km_order *order = owner;
    km_error err;
    if (failure != NULL || km_failed(read_listing(order, &err)))
        km_exchange_refuse(order->exchange, failure != NULL ? failure : &err);
    else if (order->demand.min_age_ms > 0 && km_order_page_form(order) == KM_PAGE_SIMPLE_JSON &&
             km_releases_lacks_dates(&order->listing))
        ask(order, &order->dates, on_dates);
    else
        conclude(order);
}

void km_order_look_up(km_order *order) {
    if (order->page == NULL)
        ask(order, &order->page, km_order_on_page);
}

void km_order_stop_lookup(km_order *order) {
    km_job_cancel(&order->lookup_job);
    if (order->lookup == NULL)
        return;
    km_fetch_abandon(order->lookup, "the request that needed it ended");
    give_up_place(order);
}

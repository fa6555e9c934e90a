/* What a registry's response becomes: a page is written anew, and a download's redirect is noted. */
#include "base/text.h"
#include "proxy/exchange_registry.h"

enum { OK = 200, FIRST_REDIRECT = 300, NOT_MODIFIED = 304, FIRST_ERROR = 400, PIECES_A_TURN = 8 };
#define PIECE_BYTES KM_KIB(32)

static km_order *order_of(km_filter *filter) {
    return KM_OWNER(filter, km_order, filter);
}

/* With no `min_age`, a PyPI page is still read for where its files are. */
bool km_order_rewrites_answer(const km_order *order) {
    const km_package_demand *demand = &order->demand;
    return demand->package.part != KM_PACKAGE_FILE &&
           (demand->min_age_ms > 0 || demand->registry.type == KM_REGISTRY_PYPI);
}

static KM_RESULT note_redirect(km_filter *filter, km_head *head, km_error *err) {
    const km_order *order = order_of(filter);
    const km_exchange *exchange = order->exchange;
    const km_field *location = km_fields_find(head->fields, KM_SLICE("location"));
    km_site site = km_exchange_site(exchange);
    KM_AUTO(km_buffer_drop) km_buffer target = {0};
    KM_AUTO(km_buffer_drop) km_buffer key = {0};
    if (head->status >= FIRST_REDIRECT && head->status < FIRST_ERROR && location != NULL &&
        km_url_resolve(&site, km_head_path(exchange->request), location->value, &target) &&
        km_url_add_key(&site, km_buffer_slice(&target), &key))
        km_stock_add_redirect(exchange->run->stock, &site, km_buffer_slice(&key), &order->demand,
                              order->published_s);
    return km_filter_head(filter->next, head, err);
}

/* The page changes as its releases age, while the registry's validators stay the same. So it has none of
 * them, and no client may keep it. npm prints the notice. */
static KM_RESULT send_head(km_order *order, bool has_body, km_slice notice, km_error *err) {
    static const char *const types[] = {[KM_PAGE_JSON] = "application/json",
                                        [KM_PAGE_SIMPLE_JSON] = "application/vnd.pypi.simple.v1+json",
                                        [KM_PAGE_HTML] = "text/html; charset=utf-8"};
    km_field fields[] = {{.name = KM_SLICE("content-type"), .value = km_slice_of(types[order->form])},
                         {.name = KM_SLICE("cache-control"), .value = KM_SLICE("no-store")},
                         {.name = KM_SLICE("npm-notice"), .value = notice}};
    bool has_notice = notice.len > 0 && order->demand.registry.type == KM_REGISTRY_NPM;
    km_head head = {.status = OK,
                    .fields = {fields, KM_COUNT(fields) - !has_notice},
                    .has_body = has_body,
                    .has_length = has_body,
                    .length = km_buffer_len(&order->answer)};
    return km_filter_head(order->filter.next, &head, err);
}

static KM_RESULT on_page_head(km_filter *filter, km_head *head, km_error *err) {
    km_order *order = order_of(filter);
    if (km_head_is_interim(head) || (head->status >= FIRST_REDIRECT && head->status != NOT_MODIFIED))
        return km_filter_head(filter->next, head, err);
    if (head->status == OK && km_slice_eq(order->request.method, KM_SLICE("HEAD")))
        return send_head(order, false, (km_slice){0}, err);
    if (head->status != OK || !head->has_body)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the registry answered %u, without a whole document",
                       head->status);
    order->page = km_intake_new(&order->exchange->run->share, &order->demand, km_order_on_page, order);
    return km_intake_begin(order->page, head, err);
}

static KM_RESULT on_page_body(km_filter *filter, km_slice data, km_error *err) {
    km_intake *page = order_of(filter)->page;
    return page != NULL ? km_intake_add(page, data, err) : km_filter_body(filter->next, data, err);
}

static KM_RESULT on_page_end(km_filter *filter, km_ending *ending, km_error *err) {
    km_intake *page = order_of(filter)->page;
    if (page == NULL)
        return km_filter_end(filter->next, ending, err);
    km_intake_end(page);
    return KM_OK;
}

/* A host that was only linked to may be anybody's, so its redirects open nothing. */
void km_exchange_add_registry_filter(km_exchange *exchange) {
    static const km_filter_ops page_ops = {on_page_head, on_page_body, on_page_end};
    static const km_filter_ops file_ops = {.head = note_redirect};
    km_order *order = exchange->order;
    if (order != NULL && km_order_rewrites_answer(order))
        km_pipe_add_filter(&exchange->down, &order->filter, &page_ops);
    else if (order != NULL && order->demand.package.part == KM_PACKAGE_FILE &&
             !order->demand.is_on_unnamed_host)
        km_pipe_add_filter(&exchange->down, &order->filter, &file_ops);
}

static KM_RESULT send_some(km_order *order, km_error *err) {
    km_leg *client = order->exchange->client_leg;
    for (int pieces = 0; km_buffer_len(&order->answer) > 0; pieces++) {
        if (client->ops->is_full(client))
            return KM_OK;
        if (pieces == PIECES_A_TURN) {
            km_order_wake(order);
            return KM_OK;
        }
        km_slice piece = km_slice_take(km_buffer_slice(&order->answer), PIECE_BYTES);
        KM_TRY(km_filter_body(order->filter.next, piece, err));
        km_buffer_consume(&order->answer, piece.len);
    }
    return km_filter_end(order->filter.next, &(km_ending){0}, err);
}

static void on_turn(km_job *job) {
    km_order *order = KM_OWNER(job, km_order, answer_job);
    km_error err;
    km_exchange_after_step(order->exchange, &order->exchange->down, send_some(order, &err), &err);
}

void km_order_wake(km_order *order) {
    if (order != NULL && km_buffer_len(&order->answer) > 0)
        km_defer_to_next_turn(&order->exchange->run->worker->loop, &order->answer_job);
}

/* A client that wants a hidden version says only that there is none. */
static void tell_of_hidden(const km_order *order, km_buffer *notice) {
    km_error why;
    km_releases_explain_hidden(&order->listing, &why);
    km_denials_add_hidden(&order->exchange->run->denials, why.reason);
    km_buffer_add_text(notice, "keymoat: hidden: ");
    km_text_add_printable(notice, km_slice_of(why.reason));
}

static KM_RESULT begin_answer(km_order *order, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer notice = {0};
    if (order->demand.package.part != KM_PACKAGE_VERSION) /* so that it need not double as it grows */
        km_buffer_reserve(&order->answer, km_buffer_len(&order->listing.page->text));
    KM_TRY(km_releases_write(&order->listing, order->form, &order->answer, err));
    if (order->listing.hidden_count > 0)
        tell_of_hidden(order, &notice);
    km_releases_drop(&order->listing);
    km_intake_drop(&order->page);
    KM_TRY(km_order_charge(order, err));
    KM_TRY(send_head(order, true, km_buffer_slice(&notice), err));
    return send_some(order, err);
}

void km_order_answer(km_order *order) {
    km_error err;
    order->answer_job.run = on_turn;
    km_exchange_after_step(order->exchange, &order->exchange->down, begin_answer(order, &err), &err);
}

/* A ticket reads VERSION.WORKER.RANDOM. */
#include "proxy/judge/ticket.h"

#include <openssl/rand.h>

#include "base/text.h"
#include "proxy/fleet.h"

#define VERSION "1"
enum { RANDOM_BYTES = 32 };

KM_RESULT km_ticket_issue(km_ticket *ticket, km_worker *worker, km_buffer *out, km_error *err) {
    km_ticket_withdraw(ticket);
    unsigned char random[RANDOM_BYTES];
    if (RAND_bytes(random, sizeof random) != 1)
        return km_fail(err, KM_E_JUDGE_UNAVAILABLE, "OpenSSL has no random numbers for a ticket");
    size_t start = km_buffer_len(out);
    km_buffer_format(out, VERSION ".%zu.", worker->index);
    km_text_add_hex(out, (km_slice){(const char *)random, sizeof random});
    km_slice text = km_slice_skip(km_buffer_slice(out), start);
    SHA256((const unsigned char *)text.ptr, text.len, ticket->digest);
    ticket->worker = worker;
    HASH_ADD(hh, worker->tickets, digest, sizeof ticket->digest, ticket);
    return KM_OK;
}

void km_ticket_withdraw(km_ticket *ticket) {
    if (ticket->worker != NULL)
        HASH_DEL(ticket->worker->tickets, ticket);
    ticket->worker = NULL;
}

km_worker *km_ticket_home(const km_fleet *fleet, km_slice text) {
    uint64_t index = 0;
    bool is_sound = km_slice_eq(km_slice_cut(&text, '.'), KM_SLICE(VERSION)) &&
                    km_slice_number(km_slice_cut(&text, '.'), fleet->count - 1, &index) &&
                    text.len == 2 * (size_t)RANDOM_BYTES;
    return is_sound ? fleet->workers[index] : NULL;
}

km_ticket *km_ticket_find(const km_worker *worker, km_slice text) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text.ptr, text.len, digest);
    km_ticket *ticket = NULL;
    HASH_FIND(hh, worker->tickets, digest, sizeof digest, ticket);
    return ticket;
}

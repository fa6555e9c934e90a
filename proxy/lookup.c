#include "proxy/lookup.h"

#include "proxy/record.h"
#include "proxy/registry/stock.h"
#include "proxy/wire/dns_message.h"

enum { TTL_SECONDS = 60 };

static km_dns_rcode decide(const km_run *run, const km_dns_query *query, km_verdict *verdict) {
    if (query->fault != KM_DNS_NO_ERROR) {
        km_verdict_deny(verdict, KM_E_BAD_REQUEST, "the DNS query is malformed");
        return query->fault;
    }
    if (!query->is_host) {
        km_verdict_deny(verdict, KM_E_BAD_REQUEST, "the name in the DNS query is not a host name");
        return KM_DNS_NO_SUCH_NAME;
    }
    km_decide_name(run->task, &query->host, verdict);
    km_stock_admit(run, &query->host, 0, verdict);
    return verdict->code == KM_E_METADATA ? KM_DNS_NO_SUCH_NAME : KM_DNS_NO_ERROR;
}

static void record(km_run *run, const km_dns_query *query, const km_verdict *verdict,
                   const km_address *address, km_receipt *receipt) {
    km_run_record_decision(run, "dns", verdict);
    if (query->fault == KM_DNS_NO_ERROR) {
        km_record_text(run->chain, "host", query->is_host ? km_host_slice(&query->host) : query->name);
        KM_AUTO(km_buffer_drop) km_buffer rare_type = {0};
        const char *type = km_dns_type_name(query->type);
        if (type == NULL)
            km_buffer_format(&rare_type, "TYPE%u", query->type);
        km_record_word(run->chain, "type", type != NULL ? type : km_buffer_text(&rare_type));
    }
    if (address != NULL)
        km_record_word(run->chain, "answer", km_address_format(address).text);
    km_run_commit(run, receipt);
    if (verdict->decision != KM_ALLOW)
        km_run_count_denial(run,
                            &(km_denial){.verdict = verdict, .host = query->is_host ? &query->host : NULL});
}

bool km_lookup_answer(km_run *run, km_slice packet, km_receipt *receipt, km_lookup_answers *out) {
    km_dns_query query;
    if (!km_dns_parse(packet, &query))
        return false;
    km_verdict verdict;
    km_dns_rcode rcode = decide(run, &query, &verdict);
    /* A denied name gets an address too, and so does any name while the log is down. Neither leads anywhere,
     * but the request that follows can then be refused with a reason. */
    bool gets_address = rcode == KM_DNS_NO_ERROR && query.type == KM_DNS_TYPE_A && query.is_internet_class;
    km_address shared = km_names_shared_address(run->names);
    km_address own =
        gets_address ? km_names_address(run->names, &query.host, verdict.decision == KM_ALLOW) : shared;
    km_dns_answer(&query, rcode, gets_address ? &own : NULL, TTL_SECONDS, &out->recorded);
    km_dns_answer(&query, rcode, gets_address ? &shared : NULL, 0, &out->unrecorded);
    record(run, &query, &verdict, gets_address ? &own : NULL, receipt);
    return true;
}

km_slice km_lookup_choose(km_run *run, const km_receipt *receipt, const km_lookup_answers *answers) {
    return km_buffer_slice(km_run_is_recorded(run, receipt) ? &answers->recorded : &answers->unrecorded);
}

void km_lookup_answers_drop(km_lookup_answers *answers) {
    km_buffer_drop(&answers->recorded);
    km_buffer_drop(&answers->unrecorded);
}

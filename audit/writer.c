#include "audit/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "audit/chain.h"
#include "audit/format.h"
#include "base/memory.h"
#include "base/text.h"

km_chain *km_chain_new(km_log *log, const km_chain_identity *identity, const km_mask *mask) {
    km_chain *chain = KM_NEW(km_chain);
    *chain = (km_chain){.log = log,
                        .mask = mask,
                        .run = km_strdup(identity->run),
                        .task = km_strdup(identity->task),
                        .tool = identity->tool != NULL ? km_strdup(identity->tool) : NULL,
                        .trace = identity->trace != NULL ? km_strdup(identity->trace) : NULL,
                        .last = km_digest_of_nothing(),
                        .references = 1};
    return chain;
}

void km_chain_free(km_chain *chain) {
    if (chain == NULL || --chain->references > 0)
        return;
    free(chain->run);
    free(chain->task);
    free(chain->tool);
    free(chain->trace);
    free(chain);
}

km_chain_identity km_chain_identity_of(const km_chain *chain) {
    return (km_chain_identity){chain->run, chain->task, chain->trace, chain->tool};
}

uint64_t km_chain_bytes(const km_chain *chain) {
    return chain->bytes;
}

km_log *km_log_new(int fd) {
    km_log *log = KM_NEW(km_log);
    log->fd = fd;
    log->hasher = km_hasher_make();
    log->stamp_s = UINT64_MAX;
    return log;
}

/* Empties the log, and undoes each record that is not within the first `written` bytes. One that lacks only
 * its newline stays in its chain: readers will see it whole, and would take a second of its number for a
 * forgery. */
static void settle(km_log *log, size_t written) {
    while (log->waiting_count > 0) {
        const km_waiting_record *record = &log->waiting[--log->waiting_count];
        if (record->end > written) {
            record->chain->seq--;
            record->chain->last = record->prev;
            record->chain->lost += record->lost + 1;
        }
        km_chain_free(record->chain);
    }
    if (written > 0)
        log->is_torn = km_buffer_slice(&log->gathered).ptr[written - 1] != '\n';
    log->has_unhashed_record = false;
    km_buffer_clear(&log->gathered);
    if (log->is_torn)
        km_buffer_add_byte(&log->gathered, '\n');
}

void km_log_free(km_log *log) {
    if (log == NULL)
        return;
    settle(log, 0);
    km_buffer_drop(&log->gathered);
    km_buffer_drop(&log->masked);
    km_buffer_drop(&log->stripped);
    km_hasher_drop(&log->hasher);
    free(log->waiting);
    free(log);
}

/* A short write is not continued: another process may have appended since. */
static KM_RESULT append(const km_log *log, size_t *written, km_error *err) {
    if (log->has_unhashed_record)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "cannot write the audit log: OpenSSL offers no SHA-256");
    km_slice bytes = km_buffer_slice(&log->gathered);
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER; /* a pipe would mix two threads' long writes */
    pthread_mutex_lock(&turn);
    ssize_t result = TEMP_FAILURE_RETRY(write(log->fd, bytes.ptr, bytes.len));
    pthread_mutex_unlock(&turn);
    if (result < 0)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "cannot write the audit log: %s", strerror(errno));
    *written = (size_t)result;
    if (*written < bytes.len)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE,
                       "cannot write the audit log: it took only %zu of %zu bytes, so its disk may be full",
                       *written, bytes.len);
    return KM_OK;
}

KM_RESULT km_log_flush(km_log *log, km_error *err) {
    if (log->waiting_count == 0)
        return KM_OK;
    size_t written = 0;
    km_status status = append(log, &written, err);
    settle(log, written);
    return status;
}

/* glibc looks for a time zone file on the first call, but UTC comes out the same if it may not read one. */
static void add_time(km_log *log, uint64_t unix_ms) {
    if (log->stamp_s != unix_ms / 1000) {
        log->stamp_s = unix_ms / 1000;
        time_t seconds = (time_t)log->stamp_s;
        struct tm parts = {0};
        gmtime_r(&seconds, &parts);
        strftime(log->stamp, sizeof log->stamp, "%Y-%m-%dT%H:%M:%S.", &parts);
    }
    km_buffer_add_text(&log->gathered, ",\"time\":\"");
    km_buffer_add_text(&log->gathered, log->stamp);
    for (uint64_t unit = 100; unit > 0; unit /= 10)
        km_buffer_add_byte(&log->gathered, (char)('0' + unix_ms / unit % 10));
    km_buffer_add_text(&log->gathered, "Z\"");
}

void km_record_begin(km_chain *chain, const char *kind, uint64_t unix_ms) {
    km_buffer *out = &chain->log->gathered;
    chain->log->record_start = km_buffer_len(out);
    km_buffer_add_text(out, KM_RECORD_START);
    km_buffer_add_number(out, chain->seq + 1);
    add_time(chain->log, unix_ms);
    km_buffer_add_text(out, ",\"run\":");
    km_text_add_json(out, km_slice_of(chain->run));
    km_record_text(chain, "task", km_slice_of(chain->task));
    if (chain->tool != NULL)
        km_record_text(chain, "tool", km_slice_of(chain->tool));
    if (chain->trace != NULL)
        km_record_text(chain, "trace", km_slice_of(chain->trace));
    km_record_word(chain, "kind", kind);
    if (chain->lost > 0)
        km_record_number(chain, "lost", chain->lost);
}

static km_digest hash_record_so_far(km_log *log) {
    km_digest digest = {0};
    km_slice record = km_slice_skip(km_buffer_slice(&log->gathered), log->record_start);
    if (!km_hasher_digest(&log->hasher, record, &digest))
        log->has_unhashed_record = true;
    return digest;
}

static void add_waiting(km_log *log, km_waiting_record record) {
    if (log->waiting_count == log->waiting_capacity) {
        log->waiting_capacity = KM_MAX(2 * log->waiting_capacity, 16);
        log->waiting = km_resize(log->waiting, log->waiting_capacity, sizeof *log->waiting);
    }
    log->waiting[log->waiting_count++] = record;
    record.chain->references++;
}

static void end_record(km_chain *chain, bool is_sealed) {
    km_log *log = chain->log;
    km_buffer *out = &log->gathered;
    km_buffer_add_text(out, ",\"prev\":\"");
    km_buffer_add(out, km_digest_slice(&chain->last));
    if (is_sealed) {
        km_buffer_add_byte(out, '"');
        km_digest seal = hash_record_so_far(log);
        km_buffer_add_text(out, KM_SEAL_START);
        km_buffer_add(out, km_digest_slice(&seal));
    }
    km_buffer_add_text(out, KM_RECORD_END);
    add_waiting(log, (km_waiting_record){chain, km_buffer_len(out), chain->last, chain->lost});
    chain->seq++;
    chain->last = hash_record_so_far(log);
    chain->lost = 0;
    km_buffer_add_byte(out, '\n');
    chain->bytes += km_buffer_len(out) - log->record_start;
}

void km_record_end(km_chain *chain) {
    end_record(chain, false);
}

void km_record_end_run(km_chain *chain) {
    end_record(chain, true);
}

#include "audit/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "audit/chain.h"
#include "audit/format.h"
#include "base/memory.h"
#include "base/text.h"

enum { MAX_TORN_FRAGMENTS = 64 };

/* A pipe would mix two threads' long writes, and a sync must reach the file that was written to. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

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
    km_strings_drop(&chain->torn);
    free(chain);
}

km_chain_identity km_chain_identity_of(const km_chain *chain) {
    return (km_chain_identity){chain->run, chain->task, chain->trace, chain->tool};
}

uint64_t km_chain_bytes(const km_chain *chain) {
    return chain->bytes;
}

uint64_t km_chain_awaiting_signature(const km_chain *chain) {
    return chain->log->signer != NULL ? chain->seq - chain->signed_seq : 0;
}

km_log *km_log_new(int fd) {
    km_log *log = KM_NEW(km_log);
    log->fd = fd;
    log->hasher = km_hasher_make();
    log->stamp_s = UINT64_MAX;
    km_log_configure(log, NULL, NULL);
    return log;
}

void km_log_configure(km_log *log, const km_audit_settings *settings, const km_log_key *signer) {
    static const km_audit_settings defaults = {0};
    log->settings = settings != NULL ? settings : &defaults;
    log->signer = signer != NULL && signer->key != NULL ? signer : NULL;
}

KM_RESULT km_log_switch_file(int fd, int next, km_error *err) {
    pthread_mutex_lock(&turn);
    km_status status =
        dup3(next, fd, O_CLOEXEC) >= 0 ? KM_OK : km_fail_errno(err, "cannot reopen the audit log");
    pthread_mutex_unlock(&turn);
    return status;
}

/* A chain vouches for each fragment that it has left in the file, in the record that tells of the loss. */
static void track_fragments(km_log *log, size_t written) {
    for (size_t i = 0; i < log->waiting_count && log->waiting[i].start < written; i++) {
        const km_waiting_record *record = &log->waiting[i];
        km_strings *torn = &record->chain->torn;
        km_slice fragment =
            km_slice_skip(km_slice_take(km_buffer_slice(&log->gathered), written), record->start);
        km_digest digest;
        if (record->end <= written)
            km_strings_drop(torn);
        else if (torn->count < MAX_TORN_FRAGMENTS && km_hasher_digest(&log->hasher, fragment, &digest))
            km_strings_add(torn, km_digest_slice(&digest));
    }
}

/* Empties the log, and undoes each record that is not within the first `written` bytes. One that lacks only
 * its newline stays in its chain: readers will see it whole, and would take a second of its number for a
 * forgery. */
static void settle(km_log *log, size_t written) {
    track_fragments(log, written);
    while (log->waiting_count > 0) {
        const km_waiting_record *record = &log->waiting[--log->waiting_count];
        if (record->end > written) {
            record->chain->seq--;
            record->chain->last = record->prev;
            record->chain->signed_seq = record->signed_seq;
            record->chain->lost += record->lost + 1;
        }
        km_chain_free(record->chain);
    }
    if (written > 0)
        log->is_torn = km_buffer_slice(&log->gathered).ptr[written - 1] != '\n';
    log->missing_algorithm = NULL;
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
    km_buffer_drop(&log->redacted);
    km_hasher_drop(&log->hasher);
    free(log->waiting);
    free(log);
}

/* A short write is not continued: another process may have appended since. */
static KM_RESULT append(const km_log *log, size_t *written, km_error *err) {
    if (log->missing_algorithm != NULL)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "cannot write the audit log: OpenSSL offers no %s",
                       log->missing_algorithm);
    km_slice bytes = km_buffer_slice(&log->gathered);
    ssize_t result = TEMP_FAILURE_RETRY(write(log->fd, bytes.ptr, bytes.len));
    if (result < 0)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "cannot write the audit log: %s", strerror(errno));
    *written = (size_t)result;
    if (*written < bytes.len)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE,
                       "cannot write the audit log: it took only %zu of %zu bytes, so its disk may be full",
                       *written, bytes.len);
    if (log->settings->syncs && TEMP_FAILURE_RETRY(fdatasync(log->fd)) < 0)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "cannot sync the audit log: %s", strerror(errno));
    return KM_OK;
}

KM_RESULT km_log_flush(km_log *log, km_error *err) {
    if (log->waiting_count == 0)
        return KM_OK;
    size_t written = 0;
    pthread_mutex_lock(&turn);
    km_status status = append(log, &written, err);
    pthread_mutex_unlock(&turn);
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

/* They are digests, which a pattern of `audit.redact` must not touch. */
static void add_torn(km_buffer *out, const km_strings *torn) {
    for (size_t i = 0; i < torn->count; i++)
        km_buffer_format(out, "%s\"%s\"%s", i == 0 ? ",\"torn\":[" : ",", torn->items[i],
                         i + 1 == torn->count ? "]" : "");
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
    if (chain->lost > 0) {
        km_record_number(chain, "lost", chain->lost);
        add_torn(out, &chain->torn);
    }
}

static km_slice record_so_far(const km_log *log) {
    return km_slice_skip(km_buffer_slice(&log->gathered), log->record_start);
}

static km_digest hash_record_so_far(km_log *log) {
    km_digest digest = {0};
    if (!km_hasher_digest(&log->hasher, record_so_far(log), &digest))
        log->missing_algorithm = "SHA-256";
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

static void add_hex_field(km_log *log, const char *start, km_slice hex) {
    km_buffer_add_text(&log->gathered, start);
    km_buffer_add(&log->gathered, hex);
    km_buffer_add_byte(&log->gathered, '"');
}

static void add_signature(km_log *log) {
    KM_AUTO(km_buffer_drop) km_buffer signature = {0};
    if (!km_log_key_sign(log->signer, record_so_far(log), &signature))
        log->missing_algorithm = "Ed25519";
    add_hex_field(log, KM_SIGNATURE_START, km_buffer_slice(&signature));
}

static void add_seal(km_log *log) {
    km_digest seal = hash_record_so_far(log);
    add_hex_field(log, KM_SEAL_START, km_digest_slice(&seal));
}

static void end_record(km_chain *chain, bool wants_signature, bool is_last) {
    km_log *log = chain->log;
    km_buffer *out = &log->gathered;
    bool is_signed = wants_signature && log->signer != NULL;
    if (is_signed)
        km_record_word(chain, "signer", log->signer->id);
    add_hex_field(log, ",\"prev\":\"", km_digest_slice(&chain->last));
    if (is_signed)
        add_signature(log);
    if (is_signed || is_last)
        add_seal(log);
    km_buffer_add_byte(out, '}');
    add_waiting(log, (km_waiting_record){chain, log->record_start, km_buffer_len(out), chain->last,
                                         chain->signed_seq, chain->lost});
    chain->seq++;
    chain->signed_seq = is_signed ? chain->seq : chain->signed_seq;
    chain->last = hash_record_so_far(log);
    chain->lost = 0;
    km_buffer_add_byte(out, '\n');
    chain->bytes += km_buffer_len(out) - log->record_start;
}

void km_record_end(km_chain *chain) {
    end_record(chain, chain->seq == 0, false);
}

void km_record_end_checkpoint(km_chain *chain) {
    end_record(chain, true, false);
}

void km_record_end_run(km_chain *chain) {
    end_record(chain, true, true);
}

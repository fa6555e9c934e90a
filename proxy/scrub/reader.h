/* One way to scrub a body. Each kind passes what is clean to the `emit` that it was made with. */
#pragma once

#include "proxy/scrub/decoder.h"
#include "proxy/scrub/scanner.h"

typedef struct km_reader km_reader;

typedef struct {
    /* Does a bounded amount of work, and moves `input` past what it took. */
    km_status (*take)(km_reader *reader, km_slice *input, km_error *err);
    km_status (*end)(km_reader *reader, km_error *err);
    size_t (*bytes)(const km_reader *reader); /* of memory */
    void (*free)(km_reader *reader);
} km_reader_ops;

struct km_reader {
    const km_reader_ops *ops;
    bool has_more; /* `take` has work left even without input */
};

/* In each, `scanner` is a fresh one, which the reader takes over. */

/* Bodies that are a row of messages with their lengths. No key spans two, so none waits for the next. */
typedef enum {
    KM_FRAMING_NONE,
    KM_FRAMING_GRPC,         /* a flag byte and the payload's length, as in gRPC-Web and Connect too */
    KM_FRAMING_EVENT_STREAM, /* AWS's: the whole message's length */
} km_framing;

km_reader *km_reader_plain(km_scanner scanner, km_framing framing);
/* Passes on what it decodes. */
km_reader *km_reader_decoding(km_scanner scanner, km_coding coding);
/* Passes the bytes on as they are, but only once what they decode to has proved clean. With KM_CODING_NONE
 * the body is a file, which may or may not be gzip or zstd. */
km_reader *km_reader_ahead(km_scanner scanner, km_coding coding);
km_reader *km_reader_websocket(km_scanner scanner);

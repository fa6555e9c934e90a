/* Reads HTTP/1 messages and writes them out again, as the proxy would. The fuzz targets use it too. */
#pragma once

#include "proxy/wire/h1_reader.h"
#include "proxy/wire/h1_writer.h"
#include "tests/unit/proxy/split.h"

/* Set the first three members and zero the rest. */
typedef struct {
    bool is_of_responses, answers_head;
    void (*inspect)(const km_head *head, km_fields trailers); /* each whole message; may be NULL */

    km_buffer written;    /* the whole messages, each with its body in one piece */
    km_buffer unfinished; /* the body that has been read of the next */
    size_t head_count, message_count;
    km_error fault;
} transcript;

/* Stops at a fault, or after a message that ends its connection. The end of `input` is a close. */
void transcript_read(transcript *out, km_slice input, rig_split split);
/* Input with several faults may be refused for any of them, so their reasons are not compared. */
bool transcript_eq(const transcript *a, const transcript *b);
void transcript_drop(transcript *out);

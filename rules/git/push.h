/* Reads the list of updates that opens a push, in pieces of any size. It takes less than git's grammar
 * allows, so that no server can read in it an update that was not seen here. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"
#include "base/strings.h"

#define KM_PUSH_LIST_MAX_BYTES KM_KIB(256)
enum { KM_REF_MAX = 1024, KM_PACKET_PREFIX = 4, KM_PACKET_MAX = 65520 };

/* All zeroes is one that has read nothing. */
typedef struct {
    km_strings refs;
    const char *deleted; /* the first of them that is, or NULL */
    bool is_listed;      /* there are no more */
    bool is_over;        /* nor is there more to read */
    /* Why no rule can allow it, as in "it is signed"; or NULL. */
    const char *flaw;
    km_code code;
    /* What the client asked for: */
    bool wants_report, wants_side_band, has_options;

    km_buffer packet; /* so far */
    size_t bytes;
} km_push_list;

/* Both do nothing once it is over. */
void km_push_list_read(km_push_list *list, km_slice data);
void km_push_list_end(km_push_list *list);
void km_push_list_fail(km_push_list *list, km_code code, const char *flaw);
void km_push_list_drop(km_push_list *list);

/* Is it under refs/, and a name that git would take? */
bool km_is_ref_name(km_slice name);
/* Adds the reply of a server that refuses every update. `message` is one printable line. */
void km_push_write_refusal(const km_push_list *list, km_slice message, km_buffer *out);

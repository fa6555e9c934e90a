/* What is put to a person: a request, a relayed connection or an exec, in words that hold no key. */
#pragma once

#include "audit/digest.h"
#include "proxy/run.h"
#include "proxy/secrets/swap.h"
#include "rules/command.h"

typedef struct {
    const km_run *run;
    const km_mask *mask;
    const char *kind;  /* of its record */
    json_t *shown;     /* its members in `pending` */
    km_buffer summary; /* one short line for announcements, with no query */
    km_buffer posted;  /* the same for the hook, redacted as the log is */
    /* What an answer for the run would cover: in words, and as bytes that only such matters share. */
    km_buffer scope, scope_key;
    size_t body_bytes;
} km_matter;

/* matter_request.c */
km_matter km_matter_of_request(const km_run *run, const km_request_facts *facts, const km_head *request,
                               const km_swap *swap);
void km_matter_add_body(km_matter *matter, km_slice body, km_slice sha256);
km_matter km_matter_of_connection(const km_run *run, const km_host *host, uint16_t port,
                                  km_protocol protocol);
/* matter_exec.c. `script` is NULL unless it is of interest. */
km_matter km_matter_of_exec(const km_run *run, const km_exec_facts *facts, const char *script,
                            const char *folder);

void km_matter_drop(km_matter *matter);

/* For those two files. */
km_matter km_matter_begin(const km_run *run, const char *kind);
json_t *km_matter_masked(const km_matter *matter, km_slice text);
void km_matter_show(km_matter *matter, const char *name, km_slice text);
/* Only a matter with the same parts, in the same order, is in its scope. */
void km_matter_narrow(km_matter *matter, km_slice part);
/* Masks and shortens `summary` and `scope`, once they are written. */
void km_matter_end(km_matter *matter);

/* A log in memory, whose disk can fill up, and a verifier to read it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "audit/writer.h"

#define RIG_TIME_MS 1798191001250U /* 2026-12-25T09:30:01.250Z */
#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, rig_open, rig_close)

typedef struct {
    int fd;
    km_mask *mask;
    km_log *log;
    km_chain *chain; /* of run "a" */
    km_buffer content;
    bool allows_partial; /* for the verifier */
    char *findings;
} log_rig;

int rig_open(void **state);
int rig_close(void **state);

km_chain *rig_chain(const log_rig *rig, km_log *log, const char *run);
/* Gathers a record; one of kind "exit" is sealed. */
void rig_record(km_chain *chain, const char *kind);
/* Flushes the rig's log, which must succeed, and returns the whole file. */
const char *rig_flushed(log_rig *rig);
/* Flushes `log` with room for only so many more bytes, which must fail. */
void rig_fail_flush(const log_rig *rig, km_log *log, size_t room);

/* Verifies files named "log" and "log2", and keeps the findings. */
bool rig_verifies_files(log_rig *rig, const km_slice *files, size_t count, bool allows_open);
bool rig_verifies(log_rig *rig, const char *text, bool allows_open);

#define assert_holds(text, part)                                                                             \
    do {                                                                                                     \
        if (strstr(text, part) == NULL)                                                                      \
            fail_msg("no %s in:\n%s", part, text);                                                           \
    } while (0)

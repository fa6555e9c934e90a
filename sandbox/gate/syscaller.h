/* A thread in the sandbox, as the launcher sees it. Whatever is read of one that runs may change at once. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/strings.h"

typedef struct {
    pid_t process, parent;               /* the host's numbers */
    pid_t process_inside, thread_inside; /* the sandbox's */
    bool is_alone;                       /* its process has no other thread */
} km_syscaller;

/* All of these take the host's number for the thread. */
bool km_syscaller_identify(pid_t thread, km_syscaller *out);
/* Does a signal that asks a program to end wait to be delivered to it? */
bool km_syscaller_is_asked_to_end(pid_t thread);
/* An O_PATH descriptor for what /proc/THREAD/`link` leads to, or -1. */
int km_syscaller_open(pid_t thread, const char *link);
/* That link's text, to be freed; "" if it can't be read. */
char *km_syscaller_link(pid_t thread, const char *link);
/* /proc/THREAD/cmdline or environ. */
bool km_syscaller_list(pid_t thread, const char *name, km_strings *out);

/* These read its memory, and return 0 or the errno that the kernel would give. EPERM means that the launcher
 * may not look. */
int km_syscaller_read_path(pid_t thread, uint64_t address, char **out);
/* An array as execve takes it. */
int km_syscaller_read_strings(pid_t thread, uint64_t address, km_strings *out);

/* Finds the process that holds a socket, among the descendants of the sandbox's init. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Starts as all zeroes but `init`. */
typedef struct {
    pid_t init;
    pid_t last_holder; /* likely to be the next too */
    /* The numbers that its sockets have had, which it is likely to use again; the least recent first. */
    int numbers[16];
    size_t number_count;
    /* The sandbox chooses how many processes and descriptors there are to look at, so the looks are rationed.
     */
    int64_t looks_left, second;
} km_holder_search;

/* The host's number for it, or 0 if it was not found within the ration. */
pid_t km_holder_find(km_holder_search *search, uint32_t inode, int64_t now_ms);

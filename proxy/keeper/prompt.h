/* Lends the user's terminal to a source's command that asks for a password, as a shell would. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

typedef struct {
    int terminal; /* -1 if there is none to lend */
    pid_t job;
    bool is_lent;
    struct termios modes;
} km_prompt;

/* `job` is the process group that it is borrowed from, or 0 for none. */
km_prompt km_prompt_open(pid_t job);
/* For a group that has been stopped for touching it. False if it is not the job's to lend. */
bool km_prompt_lend(km_prompt *prompt, pid_t group);
/* Gives it back as it was. */
void km_prompt_drop(km_prompt *prompt);

#include "proxy/keeper/prompt.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"

km_prompt km_prompt_open(pid_t job) {
    return (km_prompt){.terminal = job != 0 ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1, .job = job};
}

bool km_prompt_lend(km_prompt *prompt, pid_t group) {
    signal(SIGTTOU, SIG_IGN);
    if (!prompt->is_lent && prompt->terminal >= 0 && tcgetpgrp(prompt->terminal) == prompt->job)
        prompt->is_lent =
            tcgetattr(prompt->terminal, &prompt->modes) == 0 && tcsetpgrp(prompt->terminal, group) == 0;
    return prompt->is_lent;
}

/* What was typed and not read may be half a password, so it is flushed. A process of the job that touched the
 * terminal meanwhile has been stopped. */
void km_prompt_drop(km_prompt *prompt) {
    if (prompt->is_lent) {
        tcsetattr(prompt->terminal, TCSAFLUSH, &prompt->modes);
        tcsetpgrp(prompt->terminal, prompt->job);
        kill(-prompt->job, SIGCONT);
    }
    km_fd_drop(&prompt->terminal);
}

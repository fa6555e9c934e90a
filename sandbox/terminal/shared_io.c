#include "sandbox/terminal/shared_io.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum { PATIENCE_US = 1000, STALL_MS = 1000 };

typedef struct {
    struct sigaction action;
    sigset_t mask;
} alarm_setting;

static void on_alarm(int number) {
    (void)number;
}

/* poll can't promise that a call won't block: another process may take the room or the bytes first. So a
 * signal cuts the call short. It repeats, in case the first comes before the call has begun. */
static alarm_setting start_alarm(void) {
    alarm_setting before;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, &before.action);
    sigprocmask(SIG_UNBLOCK, &alarm, &before.mask);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, PATIENCE_US}, {0, PATIENCE_US}}, NULL);
    return before;
}

static void stop_alarm(const alarm_setting *before) {
    int failure = errno;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_SETMASK, &before->mask, NULL);
    sigaction(SIGALRM, &before->action, NULL);
    errno = failure == EINTR ? EAGAIN : failure;
}

ssize_t km_shared_read(int fd, void *into, size_t size) {
    alarm_setting before = start_alarm();
    ssize_t got = read(fd, into, size);
    stop_alarm(&before);
    return got;
}

void km_shared_write(int fd, km_buffer *bytes) {
    km_slice rest = km_buffer_slice(bytes);
    if (rest.len == 0)
        return;
    alarm_setting before = start_alarm();
    ssize_t written = write(fd, rest.ptr, rest.len);
    stop_alarm(&before);
    if (written >= 0)
        km_buffer_consume(bytes, (size_t)written);
    else if (errno != EAGAIN)
        km_buffer_clear(bytes);
}

bool km_signal_asks_to_end(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static bool is_asked_to_end(void) {
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        if (km_signal_asks_to_end(number) && sigismember(&pending, number) == 1)
            return true;
    return false;
}

bool km_shared_await(int fd, short events, bool is_hurried) {
    while (poll(&(struct pollfd){.fd = fd, .events = events}, 1, STALL_MS) <= 0)
        if (is_hurried || is_asked_to_end())
            return false;
    return true;
}

bool km_shared_flush(int fd, km_buffer *bytes, bool is_hurried) {
    for (km_shared_write(fd, bytes); km_buffer_len(bytes) > 0; km_shared_write(fd, bytes)) {
        if (!km_shared_await(fd, POLLOUT, is_hurried)) {
            km_buffer_clear(bytes);
            return false;
        }
    }
    return true;
}

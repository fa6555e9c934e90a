/* Preloaded into keymoat, adds to every clock the seconds that a test keeps in the file $CLOCK_OFFSET. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *offset_s;

/* At load, since the proxy can open no file once it is confined. */
__attribute__((constructor)) static void map_offset(void) {
    const char *path = getenv("CLOCK_OFFSET");
    int fd = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapping = mmap(NULL, sizeof *offset_s, PROT_READ, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        abort();
    offset_s = mapping;
    close(fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (result == 0 && offset_s != NULL)
        tp->tv_sec += *offset_s;
    return result;
}

time_t time(time_t *timer) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (timer != NULL)
        *timer = now.tv_sec;
    return now.tv_sec;
}
